// The files of the Container Device Interface.
//
// NVIDIA's and Intel's have the kinds, devices and file names that those vendors' plugins use.
// Kubelet replays an old plugin's answer whenever a container restarts, and the runtime takes a
// device that two files define for none.
#pragma once

#include <map>
#include <set>
#include <span>
#include <string>

#include "base/error.h"
#include "base/system/file.h"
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

/// NVIDIA's driver with no GPU. A monitoring pod gets it, since it outlasts any one of the devices.
Name DriversName();

struct Spec {
  std::string text;
  bool yields = false;  ///< To another program's file of the same name.

  bool operator==(const Spec&) const = default;
};

/// By their files' names.
using Specs = std::map<std::string, Spec>;

/// Each unit has to have a kit. The specs of any vendor but the `sole` ones yield. Here and
/// below, `hook` is the path of gpuward-cdi-hook on the host, or empty if there is none.
Specs SpecsOf(std::span<const Unit> units, const Kits& kits, const Host& host,
              const std::string& hook, const std::set<Vendor>& sole);

void AddDriversSpec(Specs& specs, const Host& host, const std::string& hook);

/// What a claim on the unit is given. The names hold across reboots, as cards' numbers need not.
std::vector<std::string> DraNamesOf(const Unit& unit);
void AddDraSpec(Specs& specs, std::span<const Unit> units, const Kits& kits, const Host& host,
                const std::string& hook);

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
