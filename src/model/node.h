// Everything that is known about one machine at one moment. A snapshot is one encoded `Node`.
// These are plain values, and the functions do no I/O and read no clock.
#pragma once

#include <chrono>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "model/drain.h"
#include "model/gpu.h"
#include "model/repair.h"

namespace gpuward {

enum class DriverState : std::uint8_t {
  kOk,
  kStarting,
  kAbsent,     ///< The vendor's library, such as NVML, is not installed.
  kNotLoaded,  ///< The library is installed, but its kernel module is not loaded.
  kMismatch,   ///< The library and the kernel module have different versions.
  kNotPermitted,
  kUnresponsive,
  kError,
};
constexpr auto EnumNamesOf(DriverState) {
  return NameList("ok", "starting", "absent", "not_loaded", "mismatch", "not_permitted",
                  "unresponsive", "error");
}

/// Whether one vendor's driver works on this node.
struct DriverStatus {
  Vendor vendor = {};
  DriverState state = DriverState::kStarting;
  std::string version = {};
  std::string message = {};
  std::string library_version = {};
  std::string simulation = {};  ///< The scenario's name, if the driver is simulated.

  bool operator==(const DriverStatus&) const = default;
};

/// Which kind of agent made a snapshot: the node's long-running agent, or an agent that a command
/// started on demand because no other agent was running.
enum class SnapshotOrigin : std::uint8_t { kAgent, kOnDemand };
constexpr auto EnumNamesOf(SnapshotOrigin) { return NameList("agent", "on_demand"); }

/// Whose processes a snapshot lists: those of all users, only the reader's own, or none.
enum class ProcessVisibility : std::uint8_t { kAll, kOwn, kNone };
constexpr auto EnumNamesOf(ProcessVisibility) { return NameList("all", "own", "none"); }

/// Facts about the agent itself, for programs on the same machine.
struct AgentInfo {
  int pid = 0;
  std::string version = {};
  std::string url = {};
  std::string fingerprint = {};  ///< Identifies the settings that decide what the agent reports.
  std::vector<std::string> warnings = {};
  std::string config_file = {};
  std::string config_error = {};  ///< Why the last reload failed. It is empty after a success.
  std::string nvml_library = {};
  std::string sysroot = {};
  std::string pid_namespace = {};
  std::string store_error = {};       ///< Why the database cannot be used. Empty if it works.
  std::string kernel_log_error = {};  ///< Why the kernel log cannot be read. Empty if it can.
  /// Why the GPUs on the PCI bus cannot be compared with those in the drivers. Empty if they can.
  std::string pci_scan_error = {};
  // The libraries through which a diagnostic run reaches the GPUs that this agent reads.
  std::string cuda_library = {};
  std::string opencl_library = {};
  /// The config's `jobs.diagnose_after`, which `gpuward run` follows too. It is 0 in earlier
  /// releases.
  std::chrono::nanoseconds diagnose_after{};

  bool operator==(const AgentInfo&) const = default;
};

/// An InfiniBand or RoCE port that is active, or that has been active before.
struct NetworkPort {
  std::string name;  ///< The device and the port's number, such as "mlx5_0/1".
  bool active = false;

  bool operator==(const NetworkPort&) const = default;
};

struct Node {
  std::string name;
  SnapshotOrigin source = SnapshotOrigin::kAgent;
  std::string simulation = {};  ///< The simulated scenario's name, or empty on real hardware.
  bool ready = false;  ///< The agent has started, and has read enough rounds to compute rates.
  WallTime time = {};
  std::string boot_id = {};
  std::chrono::nanoseconds taken_at{};  ///< The same moment as `time`, as a time since boot.
  /// The age at which the snapshot becomes stale. A GPU's sample becomes stale at twice this age.
  std::chrono::nanoseconds max_age{};
  std::vector<DriverStatus> drivers = {};
  std::vector<Gpu> gpus = {};
  ProcessVisibility processes_shown = ProcessVisibility::kAll;
  AgentInfo agent = {};
  /// The findings that belong to the node itself and not to one of its GPUs, notices included.
  std::vector<HealthReason> findings = {};
  std::vector<NetworkPort> network_ports = {};
  std::vector<CheckState> checks = {};  ///< One for each row of `NodeChecks` that the agent knows.
  DrainStatus drain = {};
  std::vector<Repair> repairs = {};  ///< The latest repair of each GPU that has had one lately.

  bool operator==(const Node&) const = default;
};

/// Removes everything from the sample that may have changed since it was read. Each reading that
/// had a value becomes missing for `reason`.
void DropReadings(Sample& sample, Missing reason);

/// Whether the agent should have replaced this snapshot by `now`, a time since boot.
bool IsStale(const Node& node, std::chrono::nanoseconds now, std::string_view boot_id);

/// Whether this snapshot was taken so long after `earlier`, the time of the previous snapshot, that
/// either the agent or the reader must have been paused in between.
inline bool FollowsPause(const Node& node, std::chrono::nanoseconds earlier) {
  return node.taken_at - earlier > node.max_age / 2;
}

/// Drops the readings from before a pause of the agent that ended at `resumed_at`. The age of those
/// readings is not the driver's fault, so the driver's normal deadline starts again at
/// `resumed_at`.
void DropReadingsFromBeforePause(Node& node, std::chrono::nanoseconds resumed_at);

/// Drops the readings that are too old at `now`, and adds a finding that says why. If the whole
/// snapshot is stale, every GPU becomes unresponsive.
void ExpireReadings(Node& node, std::chrono::nanoseconds now, std::string_view boot_id);

/// Adds the finding, and makes the GPU's health at least as bad as the finding's severity. A
/// finding whose severity is `ok` becomes a notice.
void AddReason(Gpu& gpu, HealthReason reason);

bool HasReason(const Gpu& gpu, std::string_view code);

/// Returns the severity of the worst of the node's own findings. The GPUs' findings do not count.
Health HealthOfNodeItself(const Node& node);

/// Returns the first of the most severe findings, or null if there are only notices or none.
const HealthReason* WorstFinding(std::span<const HealthReason> findings);

/// Returns a clause such as "NVIDIA driver is not loaded", followed by the driver's own message.
std::string DescribeDriver(const DriverStatus& driver);

/// Returns the drivers that do not work, apart from those that the node's findings already name.
std::vector<DriverStatus> BadDriversWithoutFinding(const Node& node);

/// Converts a time since boot to wall-clock time, using the two clocks' values in this snapshot.
inline WallTime WallTimeOf(const Node& node, std::chrono::nanoseconds since_boot) {
  return node.time - (node.taken_at - since_boot);
}

/// Converts the times at which a remote node was read to this machine's boot clock, as if the
/// snapshot had been taken at `now`.
void ConvertToLocalClock(Node& node, std::chrono::nanoseconds now);

/// Removes every process that does not belong to `uid`. If `uid` is empty, it removes all
/// processes.
void KeepProcessesOfUser(Node& node, std::optional<std::uint32_t> uid);

/// Whether the GPU has current readings, or is known to be asleep.
bool IsUp(const Gpu& gpu);

/// Whether the agent has closed the GPU's driver on purpose, as it does for a reset or an upgrade.
bool IsDetached(const Gpu& gpu);

/// Whether the GPU is a card on the PCI bus that no driver has ever counted. It has no index, and
/// only its address and PCI ID are certain.
bool NeverStarted(const Gpu& gpu);

/// Returns the seconds from the GPU's last reading to `now`, or nothing if the GPU was never read.
std::optional<double> AgeOf(const Gpu& gpu, std::chrono::nanoseconds now);

/// Returns null if no GPU has this UUID.
const Gpu* FindGpu(std::span<const Gpu> gpus, std::string_view uuid);

/// Whether the GPU lists this process. A later process with the same PID does not count.
bool HasProcess(const Gpu& gpu, const Process& process);

/// Whether an earlier partition of the GPU has the same GPU instance, and so the same memory and
/// engines.
bool SharesInstanceWithEarlier(const Gpu& gpu, const Partition& partition);

/// Returns a name for messages, such as "GPU 2". A GPU that has no index is named by its UUID.
std::string DisplayName(const Gpu& gpu);

/// Returns an empty string if the GPU has no such attribute.
std::string_view AttributeOf(const Gpu& gpu, std::string_view key);

/// Returns the text of the GPU's `MetricNote` on the metric, or an empty string if there is none.
std::string_view FindMetricNote(const Gpu& gpu, Metric metric);

/// Returns an empty string if the version of the vendor's driver is not known.
std::string_view DriverVersionOf(const Node& node, Vendor vendor);

}  // namespace gpuward
