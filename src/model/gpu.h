// Everything that is known about one GPU, as plain values. Start reading at `Gpu`, at the end.
// Snapshots store the numbers of these enums, so add new values only at the end of an enum.
#pragma once

#include <chrono>
#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "base/enum_names.h"
#include "model/check_state.h"
#include "model/nvidia_details.h"
#include "model/reading.h"
#include "model/vendor.h"

namespace gpuward {

using WallTime = std::chrono::system_clock::time_point;

/// A GPU's health, from best to worst. A GPU that is worse than `kWarning` is not handed out.
enum class Health : std::uint8_t { kOk, kWarning, kFailed, kUnresponsive, kLost };
constexpr auto EnumNamesOf(Health) {
  return NameList("ok", "warning", "failed", "unresponsive", "lost");
}

/// The driver's setting for how many processes may use a GPU at once.
enum class ComputeMode : std::uint8_t {
  kDefault,
  kExclusiveProcess,
  kExclusiveThread,
  kProhibited,
  kUnknown,
};
constexpr auto EnumNamesOf(ComputeMode) {
  return NameList("default", "exclusive_process", "exclusive_thread", "prohibited", "unknown");
}

/// Whether a scheduler can put more work on a device.
enum class Allocation : std::uint8_t {
  kUnallocated,  ///< The device is free.
  kShared,       ///< The device is in use, and other processes may use it too.
  kExclusive,    ///< The device is in use, and its compute mode admits no other process.
  kUnavailable,  ///< The device's health or compute mode rules out any use.
};
constexpr auto EnumNamesOf(Allocation) {
  return NameList("unallocated", "shared", "exclusive", "unavailable");
}

/// The prefix of the placeholder UUID that a GPU has until its real identity has been read.
inline constexpr std::string_view kUnidentifiedPrefix = "unidentified-";

/// The facts that identify a GPU, which never change. If a filter excludes a GPU, nothing else is
/// read from that GPU.
struct Identity {
  std::string uuid;
  std::string name = {};
  std::string pci_address = {};   ///< An address such as "0000:1a:00.0", or empty if unknown.
  std::string pci_id = {};        ///< A vendor and device ID such as "10de:2330", or empty.
  std::optional<int> minor = {};  ///< The N of the GPU's /dev/nvidiaN or /dev/dri/cardN.

  bool operator==(const Identity&) const = default;
};

/// A property of a device whose value is text, such as a serial number or a firmware version.
struct Attribute {
  std::string key;
  std::string value;

  bool operator==(const Attribute&) const = default;
};

/// How a process uses a GPU. MPS is NVIDIA's Multi-Process Service.
enum class ContextKind : std::uint8_t { kCompute, kGraphics, kMps };
constexpr auto EnumNamesOf(ContextKind) { return NameList("compute", "graphics", "mps"); }

/// The system that started an `Owner`: a batch scheduler, Kubernetes, a container runtime,
/// `gpuward diag` or `gpuward run --gpus`.
enum class OwnerKind : std::uint8_t {
  kSlurm,
  kTorque,
  kPod,
  kContainer,
  kOther,
  kDiag,
  kPbs,
  kRun
};
constexpr auto EnumNamesOf(OwnerKind) {
  return NameList("slurm", "torque", "pod", "container", "other", "diag", "pbs", "run");
}

/// The batch job, pod, container or diagnostic run to which a process or a claim belongs.
struct Owner {
  bool IsJob() const {
    return kind == OwnerKind::kSlurm || kind == OwnerKind::kTorque || kind == OwnerKind::kPbs;
  }

  /// Compares pods by their names where the names are known. The IDs cannot be relied on: only one
  /// of the two owners may have the pod's UID, and a container gets a new ID at each restart.
  bool IsSameAs(const Owner& other) const {
    return kind == other.kind && pod_name == other.pod_name &&
           pod_namespace == other.pod_namespace && container_name == other.container_name &&
           (!pod_name.empty() || id == other.id);
  }

  OwnerKind kind;
  std::string id;  ///< The ID of the job, the container or the run, or the pod's UID.
  // These members are set only for a pod, and only where they are known.
  std::string pod_namespace = {};
  std::string pod_name = {};
  std::string container_name = {};
  std::string container_id = {};

  bool operator==(const Owner&) const = default;
};

/// Records that a scheduler has assigned the GPU, or one of its partitions, to an owner.
struct Claim {
  Owner owner;
  std::string partition_uuid = {};  ///< Empty for a claim on the whole GPU.
  // These limits are set if the owner was assigned only a share of the device.
  std::optional<double> memory_bytes = {};
  std::optional<double> utilization_ratio = {};

  bool operator==(const Claim&) const = default;
};

/// A process that is using a GPU.
struct Process {
  static constexpr std::uint8_t Bit(ContextKind kind) {
    return static_cast<std::uint8_t>(1 << static_cast<int>(kind));
  }
  bool Has(ContextKind kind) const { return (contexts & Bit(kind)) != 0; }

  std::uint32_t pid = 0;
  std::uint8_t contexts = 0;  ///< A bit for each `ContextKind` that the process holds.
  std::string partition_uuid = {};
  std::optional<double> memory_used_bytes = {};
  std::optional<double> utilization_ratio = {};
  /// `name`, `uid` and `user` are empty if the agent cannot see the process in /proc.
  std::string name = {};
  std::optional<std::uint32_t> uid = {};
  std::string user = {};
  /// The start time since boot, which distinguishes two processes that had the same PID.
  std::chrono::nanoseconds started_at{};
  std::vector<Owner> owners = {};  ///< A batch job comes first, and then a pod or a container.
  /// The time since boot from which the process has been seen to do no work on the device. It is
  /// empty if the process is working, or if the readings do not show whether it is.
  std::optional<std::chrono::nanoseconds> idle_since = {};
  std::optional<double> cpu_cores = {};  ///< How many CPUs the process has kept busy lately.
  /// The time since boot of the last sample in which the process was seen to work on the device.
  std::optional<std::chrono::nanoseconds> worked_at = {};
  // The process's shares of the time of an NVIDIA GPU's memory, encoder and decoder.
  std::optional<double> memory_busy_ratio = {};
  std::optional<double> encoder_ratio = {};
  std::optional<double> decoder_ratio = {};

  bool operator==(const Process&) const = default;
};

/// A device's memory use at a moment between two rounds. The probe polls memory much more often
/// than it reads the other metrics, so as to catch short peaks, and keeps a sample whenever the use
/// changes.
struct MemorySample {
  std::chrono::nanoseconds at{};  ///< The time since boot.
  std::string partition_uuid = {};
  std::optional<double> memory_used_bytes = {};
  /// The processes that the vendor's `FastProcessListing` covers, with their memory use.
  std::vector<Process> processes = {};

  bool operator==(const MemorySample&) const = default;
};

/// A part of a GPU that is handed out as a device of its own: an NVIDIA MIG instance or an AMD
/// compute partition.
struct Partition {
  std::string uuid;
  std::string profile = {};  ///< The partition's type, such as "3g.40gb".
  int gpu_instance = 0;
  int compute_instance = 0;
  Readings readings = Readings();
  Allocation allocation = Allocation::kUnavailable;
  std::optional<int> render_minor = {};  ///< The N of an AMD partition's /dev/dri/renderDN.
  /// For a MIG instance, the number of slices in the whole GPU, including the unused slices.
  int gpu_slices = 0;
  std::vector<Attribute> attributes = {};

  bool operator==(const Partition&) const = default;
};

/// One of the dies of a GPU that has several, each with memory and engines of its own.
struct Tile {
  Readings readings = Readings();

  bool operator==(const Tile&) const = default;
};

/// The type of work that a hardware engine does.
enum class EngineKind : std::uint8_t { kRender, kCopy, kVideo, kVideoEnhance, kCompute, kOther };
constexpr auto EnumNamesOf(EngineKind) {
  return NameList("render", "copy", "video", "video_enhance", "compute", "other");
}

/// The utilization of one of a GPU's hardware engines, or of all the engines of one kind.
struct Engine {
  EngineKind kind = EngineKind::kOther;
  std::optional<int> instance = {};  ///< Empty if this entry covers all engines of its kind.
  std::optional<int> tile = {};      ///< Empty if the GPU has one tile, or the tile is unknown.
  double utilization_ratio = 0;

  bool operator==(const Engine&) const = default;
};

/// A remark for the user about some metrics of one GPU. It says where their values currently come
/// from, or what the user must do to get values.
struct MetricNote {
  std::vector<Metric> metrics;
  std::string text;

  bool operator==(const MetricNote&) const = default;
};

/// How far apart two GPUs are on PCIe. After `kUnknown`, the values go from nearest to farthest.
enum class PcieDistance : std::uint8_t {
  kUnknown,
  kBoard,
  kSwitch,
  kSwitches,
  kHostBridge,
  kNumaNode,
  kSystem,
};
constexpr auto EnumNamesOf(PcieDistance) {
  return NameList("unknown", "same_board", "one_switch", "several_switches", "host_bridge",
                  "numa_node", "across_numa_nodes");
}

/// The PCIe distance from a GPU to one other GPU of the node.
struct PciePath {
  std::string peer_uuid;
  PcieDistance distance = PcieDistance::kUnknown;

  bool operator==(const PciePath&) const = default;
};

/// One GPU-to-GPU link (NVLink, XGMI or Xe Link) that is up.
struct Link {
  bool to_switch = false;
  std::string remote_pci_address = {};
  // These five members are set only for an Xe Link.
  int tile = 0;
  int remote_tile = 0;
  int lanes = 0;
  std::optional<double> sent_bytes = {};
  std::optional<double> tx_bytes_per_second = {};
  int port = 0;  ///< The number of an NVLink's port.

  bool operator==(const Link&) const = default;
};

/// How a GPU is connected to the node's CPUs and to the other GPUs.
struct GpuTopology {
  std::optional<int> numa_node = {};
  std::string cpus = {};  ///< The nearest CPUs, as "0-47,96-143".
  std::vector<Link> links = {};
  std::vector<PciePath> paths = {};

  bool operator==(const GpuTopology&) const = default;
};

/// Everything that was read from one GPU in one round. A round is one pass of reading all GPUs.
struct Sample {
  std::chrono::nanoseconds read_at{};  ///< The time since boot, or zero if the GPU was never read.
  std::optional<ComputeMode> compute_mode = {};  ///< Empty if the GPU has no such setting.
  Readings readings = Readings();
  std::vector<Partition> partitions = {};
  std::vector<Process> processes = {};
  std::vector<Attribute> attributes = {};
  GpuTopology topology = {};
  std::vector<Tile> tiles = {};  ///< Empty if the GPU has only one tile.
  std::vector<Engine> engines = {};
  std::vector<MetricNote> notes = {};
  bool suspended = false;  ///< The GPU is asleep, or is not being read so that it can sleep.
  // These two members come from the fast polling since the previous round.
  std::vector<MemorySample> memory_samples = {};
  std::optional<double> mean_utilization = {};
  std::optional<NvidiaDetails> nvidia = {};

  bool operator==(const Sample&) const = default;
};

/// A finding: something that is wrong with a GPU or with the node, or was wrong recently.
struct HealthReason {
  std::string code;  ///< A stable name for programs to match on, such as "slow_driver".
  std::string message;
  std::string action;  ///< What the operator should do.
  WallTime since = {};
  Health severity = Health::kWarning;  ///< The finding makes the health at least this bad.

  bool operator==(const HealthReason&) const = default;
};

/// How often a GPU has reported one Xid, which is an error code of NVIDIA's driver.
struct XidCount {
  int code;
  std::uint64_t count;

  bool operator==(const XidCount&) const = default;
};

/// The energy that has been charged to one process since the agent first saw it on the device.
struct ProcessEnergy {
  std::uint32_t pid = 0;
  std::chrono::nanoseconds started_at{};
  std::optional<std::uint32_t> uid = {};
  std::string partition_uuid = {};
  double joules = 0;
  /// A bit for each `SplitMethod` that was used to divide energy between this process and others.
  unsigned split_methods = 0;

  bool operator==(const ProcessEnergy&) const = default;
};

/// One GPU: its identity, its latest sample, and the health and claims that the agent has added.
struct Gpu {
  Vendor vendor = {};
  // Both numbers are empty if the GPU has disappeared from the node.
  std::optional<int> index = {};    ///< The GPU's number among all of the node's GPUs.
  std::optional<int> ordinal = {};  ///< The GPU's number among the GPUs of its vendor.
  Identity identity = {};
  Sample sample = {};
  Health health = Health::kOk;
  std::vector<HealthReason> reasons = {};  ///< The findings that make the health worse than `ok`.
  Allocation allocation = Allocation::kUnavailable;
  /// The findings that do not change the health, such as an application's recent fault.
  std::vector<HealthReason> notices = {};
  std::vector<XidCount> xids = {};  ///< The counts since boot.
  std::vector<Claim> claims = {};
  std::vector<ProcessEnergy> process_energy = {};  ///< Includes processes that exited recently.
  std::vector<CheckState> checks = {};  ///< One for each row of `GpuChecks` that the agent knows.

  bool operator==(const Gpu&) const = default;
};

}  // namespace gpuward
