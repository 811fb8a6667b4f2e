// What `gpuward kube` offers to pods, and how.
#pragma once

#include <array>
#include <chrono>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "config/selector_rule.h"

namespace gpuward::config {

enum class MigStrategy { kNone, kSingle, kMixed };
constexpr auto WordsOf(MigStrategy) { return Words("none", "single", "mixed"); }

enum class AmdNaming { kSingle, kMixed };
constexpr auto WordsOf(AmdNaming) { return Words("single", "mixed"); }

/// Which GPU's replica a pod gets: the least used, or the most.
enum class Placement { kSpread, kPack };
constexpr auto WordsOf(Placement) { return Words("spread", "pack"); }

/// How a container's runtime is told of its NVIDIA GPUs.
enum class DeviceList { kEnvvar, kVolumeMounts, kCdiAnnotations, kCdiCri };
constexpr auto WordsOf(DeviceList) {
  return Words("envvar", "volume-mounts", "cdi-annotations", "cdi-cri");
}

/// A resource that grants the device files of many GPUs, and uses up none.
struct Monitoring {
  std::string_view resource;
  std::optional<Vendor> vendor = {};
  std::string_view kernel_driver = {};
};
inline constexpr auto kMonitoring = std::to_array<Monitoring>({
    {"gpuward.io/monitoring"},
    {"gpu.intel.com/monitoring", Vendor::kIntel},
    {"gpu.intel.com/i915_monitoring", Vendor::kIntel, "i915"},
    {"gpu.intel.com/xe_monitoring", Vendor::kIntel, "xe"},
});
inline constexpr std::string_view kTelemetry = "gpuward.io/telemetry";

inline constexpr int kMaxReplicas = 1000;

/// The name and the replicas of some devices. A device has to meet every condition that is given.
struct Offering {
  std::string place;
  std::vector<SelectorRule> gpus = {};
  /// NVIDIA's "0:1": a GPU, and a position among its instances. These add to `gpus`.
  std::vector<std::pair<SelectorRule, int>> instances = {};
  std::string profile = {};       ///< A glob.
  std::string from = {};          ///< The name that it would have otherwise.
  std::optional<int> first = {};  ///< Only so many of those that meet the rest.

  std::string name = {};  ///< Empty to keep it.
  int replicas = 1;
  bool one_per_container = false;
};

/// A name in place of the usual one, for NVIDIA's GPUs by model or its MIG instances by profile.
struct Naming {
  bool of_instances;
  std::string glob;
  std::string name;
};

/// Shares of NVIDIA's GPUs, as Volcano schedules them.
struct VolcanoPolicy {
  bool enabled = false;
  bool enforced = true;  ///< By HAMi-core, which is in `hook_path`.
  std::string hook_path = "/usr/local/vgpu";
  bool handshake = true;

  // Volcano's ConfigMaps give the rest.
  std::string count_name = "volcano.sh/vgpu-number";
  std::string memory_name = "volcano.sh/vgpu-memory";
  std::string cores_name = "volcano.sh/vgpu-cores";
  int split_count = 10;
  double memory_scaling = 1;
  double core_scaling = 1;
  int memory_factor = 1;  ///< The MiB in one unit.
  bool limits_cores = true;
};

struct KubePolicy {
  std::vector<SelectorRule> exclude;
  bool offer = true;
  std::vector<Offering> resources;  ///< The first that a device meets counts, as of `namings`.
  AmdNaming amd_naming = AmdNaming::kSingle;
  std::vector<Monitoring> monitoring;
  bool telemetry = true;
  bool labels = true;
  std::chrono::nanoseconds agent_grace = std::chrono::minutes(2);
  std::string kubelet_dir = "/var/lib/kubelet";
  std::string cdi_dir = "/var/run/cdi";
  std::string nvidia_config;
  VolcanoPolicy volcano;
  bool dra = false;
  std::string dev_root;  ///< The roots are as the host writes them.

  // NVIDIA's file gives these where ours does not.
  std::optional<MigStrategy> mig_strategy;
  std::optional<Placement> placement;
  std::vector<DeviceList> device_list;  ///< Empty for whatever suits the host.
  std::string driver_root;

  // Only NVIDIA's file gives these.
  std::vector<Naming> namings;
  std::string nvidia_dev_root;
  bool lists_indices = false;
  std::string cdi_annotation_prefix = "cdi.k8s.io/";
  std::vector<std::string> features;  ///< Variables to be set to "enabled".
};

}  // namespace gpuward::config
