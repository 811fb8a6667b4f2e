// The files in which the kernel shows a simulated node's AMD and Intel GPUs.
//
// `gpuward sim` writes them to disk, as they are at that moment. The stand-in for the kernel makes
// each file anew whenever a probe reads it. So counters are exact at the time of the read, reads
// can hang, fail and wake a GPU, and no process has to run to keep anything moving.
#pragma once

#include <expected>
#include <functional>
#include <map>
#include <string>
#include <string_view>

#include "sim/state.h"

namespace gpuward::sim {

/// The error is an errno.
using FileContent = std::expected<std::string, int>;

/// What reading a file does to its GPU.
enum class AccessEffect { kNone, kEntersDriver, kWakes, kResets };

struct SimFile {
  std::function<FileContent(double seconds)> content;
  SimGpu* gpu = nullptr;
  AccessEffect effect = AccessEffect::kNone;
  std::function<int(const std::string&)> write = {};  ///< Gives an errno, or 0.
};

/// Paths are relative to the simulation's directory: "root/sys/…" and "proc/…".
struct FileTree {
  std::map<std::string, SimFile, std::less<>> files;
  std::map<std::string, std::string> links;
};

/// KFD's count of changes. A reader that sees it rise must find the rest in place.
inline constexpr std::string_view kGenerationFile = "generation_id";

/// Empty for a node that has only NVIDIA's GPUs.
FileTree TreeOf(SimState& state, const std::string& directory);

/// Adds to one directory of a tree.
class TreeFolder {
 public:
  TreeFolder(FileTree& tree, std::string path, SimGpu* gpu = nullptr)
      : tree_(tree), path_(std::move(path)), gpu_(gpu) {}

  TreeFolder operator/(std::string_view name) const { return {tree_, PathOf(name), gpu_}; }
  TreeFolder Parent() const { return {tree_, path_.substr(0, path_.rfind('/')), gpu_}; }
  const std::string& Path() const { return path_; }

  void Fixed(std::string_view name, std::string_view line, AccessEffect effect = AccessEffect::kNone) const;
  void Dynamic(std::string_view name, AccessEffect effect, std::function<FileContent(double)> content) const;

  /// A whole number, `times` the value. There is no such file if the GPU has no such value.
  void Number(std::string_view name, ValueKey key, double times = 1,
              AccessEffect effect = AccessEffect::kWakes) const;
  void Number(std::string_view name, ValueKey key, AccessEffect effect,
              std::function<double(double)> number) const;

  /// For a file that has been added, or else for an empty one.
  void Writable(std::string_view name, std::function<int(const std::string&)> write) const;

  void Link(std::string_view name, const TreeFolder& target) const;
  void Link(std::string_view name, std::string target) const;

 private:
  std::string PathOf(std::string_view name) const { return path_ + "/" + std::string(name); }

  FileTree& tree_;
  std::string path_;
  SimGpu* gpu_;
};

}  // namespace gpuward::sim
