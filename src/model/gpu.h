// A GPU as plain values. Snapshots store the numbers of these enums: append only.
#pragma once

#include <chrono>
#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "base/enum_words.h"
#include "model/reading.h"
#include "model/vendor.h"

namespace gpuward {

using WallTime = std::chrono::system_clock::time_point;

enum class Health : std::uint8_t { kOk, kWarning, kFailed, kUnresponsive, kLost };
constexpr auto WordsOf(Health) { return Words("ok", "warning", "failed", "unresponsive", "lost"); }

enum class ComputeMode : std::uint8_t {
  kDefault,
  kExclusiveProcess,
  kExclusiveThread,
  kProhibited,
  kUnknown,
};
constexpr auto WordsOf(ComputeMode) {
  return Words("default", "exclusive_process", "exclusive_thread", "prohibited", "unknown");
}

enum class Allocation : std::uint8_t { kUnallocated, kShared, kExclusive, kUnavailable };
constexpr auto WordsOf(Allocation) {
  return Words("unallocated", "shared", "exclusive", "unavailable");
}

/// Starts what stands in for the UUID of a GPU that has never said what it is.
inline constexpr std::string_view kUnidentified = "unidentified-";

/// What a GPU is. It never changes, and it is all that is read of one that a filter leaves out.
struct Identity {
  std::string uuid;
  std::string name = {};
  std::string pci_address = {};  ///< As sysfs writes it: "0000:1a:00.0". Empty if unknown.
  std::string pci_id = {};       ///< "10de:2330". Empty if unknown.
  std::optional<int> minor = {};

  bool operator==(const Identity&) const = default;
};

/// A fact that is text, such as a serial number or a firmware version.
struct Attribute {
  std::string key;
  std::string value;

  bool operator==(const Attribute&) const = default;
};

enum class ContextKind : std::uint8_t { kCompute, kGraphics, kMps };
constexpr auto WordsOf(ContextKind) { return Words("compute", "graphics", "mps"); }

enum class OwnerKind : std::uint8_t { kSlurm, kTorque, kPod, kContainer, kOther };
constexpr auto WordsOf(OwnerKind) { return Words("slurm", "torque", "pod", "container", "other"); }

/// What a process runs on behalf of.
struct Owner {
  bool IsJob() const { return kind == OwnerKind::kSlurm || kind == OwnerKind::kTorque; }

  /// A pod's UID may be known on one side only, and its container's ID changes with each restart.
  bool IsSameAs(const Owner& other) const {
    return kind == other.kind && pod_name == other.pod_name &&
           pod_namespace == other.pod_namespace && container_name == other.container_name &&
           (!pod_name.empty() || id == other.id);
  }

  OwnerKind kind;
  std::string id;  ///< The job's ID, the pod's UID or the container's ID.
  // A pod's, where they are known.
  std::string pod_namespace = {};
  std::string pod_name = {};
  std::string container_name = {};
  std::string container_id = {};

  bool operator==(const Owner&) const = default;
};

/// A scheduler has given the GPU, or one of its partitions, to this owner.
struct Claim {
  Owner owner;
  std::string partition_uuid = {};
  // Its share, where it was given only so much.
  std::optional<double> memory_bytes = {};
  std::optional<double> utilization_ratio = {};

  bool operator==(const Claim&) const = default;
};

struct Process {
  static constexpr std::uint8_t Bit(ContextKind kind) {
    return static_cast<std::uint8_t>(1 << static_cast<int>(kind));
  }
  bool Has(ContextKind kind) const { return (contexts & Bit(kind)) != 0; }

  std::uint32_t pid = 0;
  std::uint8_t contexts = 0;
  std::string partition_uuid = {};
  std::optional<double> memory_used_bytes = {};
  std::optional<double> utilization_ratio = {};
  std::string name = {};  ///< Empty, like `uid` and `user`, if the agent cannot see the process.
  std::optional<std::uint32_t> uid = {};
  std::string user = {};
  std::chrono::nanoseconds started_at{};  ///< Since boot. It tells two holders of a PID apart.
  std::vector<Owner> owners = {};         ///< A scheduler's job first, then a pod or a container.

  bool operator==(const Process&) const = default;
};

/// The memory of a GPU or a partition at a moment between two rounds, when it had just changed.
struct MemorySample {
  std::chrono::nanoseconds at{};  ///< Since boot.
  std::string partition_uuid = {};
  std::optional<double> memory_used_bytes = {};
  std::vector<Process> processes = {};  ///< Those that can be listed so often, with their memory.

  bool operator==(const MemorySample&) const = default;
};

struct Partition {
  std::string uuid;
  std::string profile = {};
  int gpu_instance = 0;
  int compute_instance = 0;
  Readings readings = Readings();
  Allocation allocation = Allocation::kUnavailable;
  std::optional<int> render_minor = {};  ///< AMD's have a device file each.
  int gpu_slices = 0;  ///< That a MIG instance's GPU has, whether or not instances take them all.
  std::vector<Attribute> attributes = {};

  bool operator==(const Partition&) const = default;
};

/// One of the dies of a GPU that has several, each with memory and engines of its own.
struct Tile {
  Readings readings = Readings();

  bool operator==(const Tile&) const = default;
};

enum class EngineKind : std::uint8_t { kRender, kCopy, kVideo, kVideoEnhance, kCompute, kOther };
constexpr auto WordsOf(EngineKind) {
  return Words("render", "copy", "video", "video_enhance", "compute", "other");
}

struct Engine {
  EngineKind kind = EngineKind::kOther;
  std::optional<int> instance = {};  ///< None if it stands for all the engines of its kind.
  std::optional<int> tile = {};      ///< None on a GPU that is one tile, or if it is not known.
  double utilization_ratio = 0;

  bool operator==(const Engine&) const = default;
};

/// Where these metrics come from on this GPU at present, or what it takes to get them.
struct MetricNote {
  std::vector<Metric> metrics;
  std::string text;

  bool operator==(const MetricNote&) const = default;
};

/// How far apart two GPUs are on PCIe, nearest first after `kUnknown`.
enum class PcieDistance : std::uint8_t {
  kUnknown,
  kBoard,
  kSwitch,
  kSwitches,
  kHostBridge,
  kNumaNode,
  kSystem,
};
constexpr auto WordsOf(PcieDistance) {
  return Words("unknown", "same_board", "one_switch", "several_switches", "host_bridge",
               "numa_node", "across_numa_nodes");
}

struct PciePath {
  std::string peer_uuid;
  PcieDistance distance = PcieDistance::kUnknown;

  bool operator==(const PciePath&) const = default;
};

/// One GPU-to-GPU link (NVLink, XGMI or Xe Link) that is up.
struct Link {
  bool to_switch = false;
  std::string remote_pci_address = {};
  // Only an Xe Link has the rest.
  int tile = 0;
  int remote_tile = 0;
  int lanes = 0;
  std::optional<double> sent_bytes = {};
  std::optional<double> tx_bytes_per_second = {};

  bool operator==(const Link&) const = default;
};

struct GpuTopology {
  std::optional<int> numa_node = {};
  std::string cpus = {};  ///< The nearest CPUs, as "0-47,96-143".
  std::vector<Link> links = {};
  std::vector<PciePath> paths = {};

  bool operator==(const GpuTopology&) const = default;
};

/// All that one round learns of a GPU.
struct Sample {
  std::chrono::nanoseconds read_at{};            ///< Since boot. Zero if the GPU was never read.
  std::optional<ComputeMode> compute_mode = {};  ///< None if the GPU has no such setting.
  Readings readings = Readings();
  std::vector<Partition> partitions = {};
  std::vector<Process> processes = {};
  std::vector<Attribute> attributes = {};
  GpuTopology wiring = {};
  std::vector<Tile> tiles = {};  ///< Empty for a GPU that is one tile.
  std::vector<Engine> engines = {};
  std::vector<MetricNote> notes = {};
  bool suspended = false;  ///< It is asleep, or is being left alone so that it can fall asleep.
  // From the looks that were taken since the round before.
  std::vector<MemorySample> memory_samples = {};
  std::optional<double> mean_utilization = {};

  bool operator==(const Sample&) const = default;
};

/// Something that is wrong with a GPU, or was a moment ago.
struct HealthReason {
  std::string code;
  std::string message;
  std::string action;
  WallTime since = {};
  Health severity = Health::kWarning;

  bool operator==(const HealthReason&) const = default;
};

struct XidCount {
  int code;
  std::uint64_t count;

  bool operator==(const XidCount&) const = default;
};

/// The part of a device's energy that has gone to one process since the agent first saw it there.
struct ProcessEnergy {
  std::uint32_t pid = 0;
  std::chrono::nanoseconds started_at{};
  std::optional<std::uint32_t> uid = {};
  std::string partition_uuid = {};
  double joules = 0;
  unsigned split_methods =
      0;  ///< A bit for each `SplitMethod` that set it apart from other processes.

  bool operator==(const ProcessEnergy&) const = default;
};

struct Gpu {
  Vendor vendor = {};
  std::optional<int> index = {};    ///< Among all of the node's GPUs. None if it has vanished.
  std::optional<int> ordinal = {};  ///< Among its vendor's, likewise.
  Identity identity = {};
  Sample sample = {};
  Health health = Health::kOk;
  std::vector<HealthReason> reasons = {};  ///< Why the health is not `ok`.
  Allocation allocation = Allocation::kUnavailable;
  std::vector<HealthReason> notices =
      {};                           ///< Applications' recent faults, which leave the health alone.
  std::vector<XidCount> xids = {};  ///< Since boot.
  std::vector<Claim> claims = {};
  std::vector<ProcessEnergy> process_energy = {};  ///< Also of those that have just left.

  bool operator==(const Gpu&) const = default;
};

}  // namespace gpuward
