// The settings that decide which devices `gpuward kube` offers to pods, and how it offers them.
#pragma once

#include <array>
#include <chrono>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "config/selector_rule.h"

namespace gpuward::config {

/// How MIG instances are offered, as in NVIDIA's device plugin: not at all, under the name of whole
/// GPUs, or under a resource name for each profile.
enum class MigStrategy { kNone, kSingle, kMixed };
constexpr auto EnumNamesOf(MigStrategy) { return NameList("none", "single", "mixed"); }

/// Whether AMD's partitions share one resource name, or get a name for each partition mode.
enum class AmdNaming { kSingle, kMixed };
constexpr auto EnumNamesOf(AmdNaming) { return NameList("single", "mixed"); }

/// Whether a pod gets a replica of the least used GPU or of the most used GPU. A GPU that is
/// offered as several replicas can be shared by that many containers.
enum class ReplicaPlacement { kSpread, kPack };
constexpr auto EnumNamesOf(ReplicaPlacement) { return NameList("spread", "pack"); }

/// How the list of a container's NVIDIA GPUs is passed to the container runtime.
enum class DeviceListStrategy { kEnvvar, kVolumeMounts, kCdiAnnotations, kCdiCri };
constexpr auto EnumNamesOf(DeviceListStrategy) {
  return NameList("envvar", "volume-mounts", "cdi-annotations", "cdi-cri");
}

/// A Kubernetes resource for monitoring pods. It grants the device files of many GPUs, and leaves
/// those GPUs free for other pods.
struct MonitoringResource {
  std::string_view resource;
  // If these are set, the resource grants only the GPUs that match them.
  std::optional<Vendor> vendor = {};
  std::string_view kernel_driver = {};
};
inline constexpr auto kMonitoringResources = std::to_array<MonitoringResource>({
    {"gpuward.io/monitoring"},
    {"gpu.intel.com/monitoring", Vendor::kIntel},
    {"gpu.intel.com/i915_monitoring", Vendor::kIntel, "i915"},
    {"gpu.intel.com/xe_monitoring", Vendor::kIntel, "xe"},
});
/// The Kubernetes resource that a pod requests in order to read gpuward's telemetry.
inline constexpr std::string_view kTelemetryResource = "gpuward.io/telemetry";

inline constexpr int kMaxReplicas = 1000;

/// A rule that sets the resource name and the number of replicas under which some devices are
/// offered. It applies to the devices that meet every condition that is set.
struct ResourceRule {
  std::string place;  ///< The rule's "file:line", for messages.

  // These are the conditions.
  std::vector<SelectorRule> gpus = {};
  /// MIG instances that match in addition to `gpus`. Each is a GPU and a position among that GPU's
  /// instances, which NVIDIA's plugin writes as "0:1".
  std::vector<std::pair<SelectorRule, int>> instances = {};
  std::string profile = {};       ///< A glob that the partition's profile has to match.
  std::string from = {};          ///< The resource name that the device has without this rule.
  std::optional<int> first = {};  ///< Only this many of the matching devices are affected.

  std::string name = {};  ///< The new resource name. If it is empty, the name stays.
  int replicas = 1;
  bool one_per_container = false;  ///< A request for more than one replica is refused.
};

/// A rule that replaces the default resource name of some NVIDIA devices.
struct ResourceNameRule {
  bool matches_profile;  ///< `glob` matches a MIG instance's profile, and not a GPU's model.
  std::string glob;
  std::string name;
};

/// What keeps a pod within its share of a GPU: the library HAMi-core inside the pod, the pod's
/// eviction once it has exceeded the share, or nothing.
enum class ShareEnforcement { kHamiCore, kEvict, kNone };
constexpr auto EnumNamesOf(ShareEnforcement) { return NameList("hami-core", "evict", "none"); }

/// The settings for offering shares of NVIDIA's GPUs (vGPUs) to the Volcano scheduler.
struct VolcanoPolicy {
  bool enabled = false;
  ShareEnforcement enforcement = ShareEnforcement::kHamiCore;
  std::string hook_path = "/usr/local/vgpu";  ///< The directory that holds HAMi-core.
  bool handshake = true;  ///< Whether to report to Volcano's scheduler every 30 seconds.

  // The remaining members come from Volcano's ConfigMaps. The first three are resource names.
  std::string count_name = "volcano.sh/vgpu-number";
  std::string memory_name = "volcano.sh/vgpu-memory";
  std::string cores_name = "volcano.sh/vgpu-cores";
  int split_count = 10;  ///< The number of shares that each GPU is offered as.
  double memory_scaling = 1;
  double core_scaling = 1;
  int memory_factor = 1;  ///< The number of MiB in one unit of the memory resource.
  bool limits_cores = true;
};

/// The config file's `kube` section, merged with the files of the plugins that gpuward replaces.
struct KubePolicy {
  std::vector<SelectorRule> exclude;
  bool offer = true;                    ///< If false, no GPU is offered to pods.
  std::vector<ResourceRule> resources;  ///< A device follows the first rule that it matches.
  AmdNaming amd_naming = AmdNaming::kSingle;
  std::vector<MonitoringResource> monitoring;
  bool telemetry = true;  ///< Whether to offer `kTelemetryResource`.
  bool labels = true;     ///< Whether to set the node's labels.
  /// How long the GPUs still count as healthy after the agent stops reporting.
  std::chrono::nanoseconds agent_grace = std::chrono::minutes(2);
  std::string kubelet_dir = "/var/lib/kubelet";
  std::string cdi_dir = "/var/run/cdi";
  std::string nvidia_config;  ///< The path of the config file of NVIDIA's plugin, if any.
  VolcanoPolicy volcano;
  bool dra = false;  ///< Whether to use Kubernetes' Dynamic Resource Allocation.
  ShareEnforcement dra_enforcement = ShareEnforcement::kNone;  ///< It is never `kHamiCore`.
  std::string dev_root;  ///< The directory on the host that contains `dev`.

  // NVIDIA's file supplies these if gpuward's file does not set them.
  std::optional<MigStrategy> mig_strategy;
  std::optional<ReplicaPlacement> placement;
  std::vector<DeviceListStrategy>
      device_list;          ///< If it is empty, gpuward chooses to suit the host.
  std::string driver_root;  ///< This root and `nvidia_dev_root` are paths on the host.

  // Only NVIDIA's file sets these.
  std::vector<ResourceNameRule> name_rules;  ///< A device follows the first rule that it matches.
  std::string nvidia_dev_root;
  bool lists_indices = false;  ///< The device list names GPUs by index, and not by UUID.
  std::string cdi_annotation_prefix = "cdi.k8s.io/";
  std::vector<std::string> features;  ///< A container gets these variables set to "enabled".
};

}  // namespace gpuward::config
