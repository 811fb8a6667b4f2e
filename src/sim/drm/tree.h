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
using Content = std::expected<std::string, int>;

/// What reading a file does to its GPU.
enum class Effect { kNone, kEntersDriver, kWakes, kResets };

struct File {
  std::function<Content(double seconds)> content;
  Gpu* gpu = nullptr;
  Effect effect = Effect::kNone;
  std::function<int(const std::string&)> write = {};  ///< Gives an errno, or 0.
};

/// Paths are relative to the simulation's directory: "root/sys/…" and "proc/…".
struct Tree {
  std::map<std::string, File, std::less<>> files;
  std::map<std::string, std::string> links;
};

/// KFD's count of changes. A reader that sees it rise must find the rest in place.
inline constexpr std::string_view kLastToChange = "generation_id";

/// Empty for a node that has only NVIDIA's GPUs.
Tree TreeOf(State& state, const std::string& directory);

/// Adds to one directory of a tree.
class Folder {
 public:
  Folder(Tree& tree, std::string path, Gpu* gpu = nullptr)
      : tree_(tree), path_(std::move(path)), gpu_(gpu) {}

  Folder operator/(std::string_view name) const { return {tree_, PathOf(name), gpu_}; }
  Folder Parent() const { return {tree_, path_.substr(0, path_.rfind('/')), gpu_}; }
  const std::string& Path() const { return path_; }

  void Fixed(std::string_view name, std::string_view line, Effect effect = Effect::kNone) const;
  void Moving(std::string_view name, Effect effect, std::function<Content(double)> content) const;

  /// A whole number, `times` the value. There is no such file if the GPU has no such value.
  void Number(std::string_view name, Key key, double times = 1,
              Effect effect = Effect::kWakes) const;
  void Number(std::string_view name, Key key, Effect effect,
              std::function<double(double)> number) const;

  /// For a file that has been added, or else for an empty one.
  void Writable(std::string_view name, std::function<int(const std::string&)> write) const;

  void Link(std::string_view name, const Folder& target) const;
  void Link(std::string_view name, std::string target) const;

 private:
  std::string PathOf(std::string_view name) const { return path_ + "/" + std::string(name); }

  Tree& tree_;
  std::string path_;
  Gpu* gpu_;
};

}  // namespace gpuward::sim
