// The files of the Container Device Interface.
//
// NVIDIA's and Intel's have the kinds, devices and file names that those vendors' plugins use.
// Kubelet replays an old plugin's answer whenever a container restarts, and the runtime takes a
// device that two files define for none.
#pragma once

#include <map>
#include <span>
#include <string>

#include "base/error.h"
#include "base/file.h"
#include "kube/host/host.h"
#include "kube/host/kit.h"

namespace gpuward::kube::cdi {

struct Name {
  std::string Qualified() const { return kind + "=" + device; }

  std::string kind;
  std::string device;
  std::string file;
};

Name NameOf(const Unit& unit, const Kit& kit);

/// Each file's text, by its name.
using Specs = std::map<std::string, std::string>;

/// Each unit has to have a kit.
Specs SpecsOf(std::span<const Unit> units, const Kits& kits, const Host& host);

class Directory {
 public:
  explicit Directory(std::string path) : path_(std::move(path)) {}

  /// Writes what is new, or was changed or removed by others. Of the remaining files it removes
  /// those that gpuward has written.
  Result<> Keep(const Specs& specs);

 private:
  Result<> RemoveAllBut(const Specs& specs) const;

  std::string path_;
  std::optional<Specs> kept_;
  std::map<std::string, FileStamp> stamps_;
};

}  // namespace gpuward::kube::cdi
