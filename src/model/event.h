// Health events, and the health state that the agent keeps across restarts. Stored records hold the
// numbers of these enums, so add new values only at the end of an enum.
#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "model/gpu.h"

namespace gpuward {

/// Whether the hardware or an application is to blame for a fault.
enum class FaultCause : std::uint8_t { kUnknown, kHardware, kApplication };
constexpr auto EnumNamesOf(FaultCause) { return NameList("unknown", "hardware", "application"); }

/// The code of the finding that a job has ended and left processes on the GPU.
inline constexpr std::string_view kLeftoverCode = "leftover_process";

/// The code of the finding that a GPU is on the PCI bus, and that its driver failed to start it.
inline constexpr std::string_view kNotInDriverCode = "not_in_driver";

/// The code of the finding that the agent has closed the GPU's driver on purpose.
inline constexpr std::string_view kDetachedCode = "detached";

/// The code of the node's finding that a vendor's driver cannot be opened.
inline constexpr std::string_view kDriverUnusableCode = "driver_unusable";

/// The prefix of the code of a notice that a container uses more than its share of a GPU. The rest
/// of the code identifies the container.
inline constexpr std::string_view kOverShareCodePrefix = "over_share:";

/// Whether an event raises a finding, clears a finding, reports an Xid, or reports any other error
/// from the kernel log. The last two kinds raise and clear a diagnosis of a running job.
enum class EventKind : std::uint8_t { kRaised, kCleared, kXid, kKernel, kJobRaised, kJobCleared };
constexpr auto EnumNamesOf(EventKind) {
  return NameList("raised", "cleared", "xid", "kernel", "job_raised", "job_cleared");
}

/// An entry in the node's health log: a finding was raised or cleared, or a driver reported an
/// error.
struct Event {
  std::int64_t id = 0;  ///< Each event has a higher ID than the last, even across restarts.
  EventKind kind = EventKind::kRaised;
  HealthReason reason = {};  ///< The finding. `reason.since` is the time of the event.
  FaultCause cause = FaultCause::kUnknown;
  std::optional<int> index = {};
  std::string uuid = {};  ///< Empty if the event is about the node itself.
  std::string partition_uuid = {};
  Health health = Health::kOk;  ///< The health of the GPU, or of the node itself, after the event.
  std::optional<int> xid = {};
  std::optional<Process> process = {};
  std::string detail = {};        ///< The kernel's message, which can name a process.
  bool process_withheld = false;  ///< `process` is hidden, as it belongs to another user.
  // These two name the job of a `kJobRaised` or `kJobCleared` event.
  std::string job_id = {};
  std::optional<std::uint32_t> job_uid = {};

  bool IsAboutJob() const {
    return kind == EventKind::kJobRaised || kind == EventKind::kJobCleared;
  }
  bool operator==(const Event&) const = default;
};

/// Returns "GPU 2", the UUID of a GPU that has no index, or "the node".
inline std::string SubjectOf(const Event& event) {
  if (event.index) return "GPU " + std::to_string(*event.index);
  return event.uuid.empty() ? "the node" : event.uuid;
}

/// A finding that stays in force after the reading or the Xid that caused it has gone.
struct HeldFinding {
  HealthReason reason;
  /// The time since boot at which the finding clears itself. A fatal finding has no such time.
  std::optional<std::chrono::nanoseconds> clears_at = {};

  bool operator==(const HeldFinding&) const = default;
};

/// One occasion on which a hardware fault took a GPU out of service.
struct FatalFault {
  WallTime time = {};
  std::string code = {};  ///< The code of the finding that the fault raised.

  bool operator==(const FatalFault&) const = default;
};

/// The fatal faults that count towards making one card a repeat offender, from all of the nodes
/// that the card has been in.
struct CardFaults {
  std::string uuid = {};
  std::vector<FatalFault> faults = {};  ///< The oldest comes first.
  std::optional<WallTime> new_start_at = {};
};

/// The health state that the agent stores for one GPU.
struct GpuHealthRecord {
  Vendor vendor = {};
  Identity identity = {};
  /// The findings that have had a `kRaised` event, and no `kCleared` event yet.
  std::vector<HealthReason> raised_findings = {};

  /// The state that is discarded when the node reboots.
  struct ThisBoot {
    std::vector<HeldFinding> held_findings = {};
    std::map<Metric, double> counts = {};  ///< The last values of the uncorrected-error counters.
    std::vector<XidCount> xids = {};
    int last_xid = 0;
    double energy_joules = 0;  ///< The energy counter's last value. A fall can reveal a reset.

    bool operator==(const ThisBoot&) const = default;
  } boot = {};
  std::string serial = {};  ///< The serial number that was last read.
  /// The most GPU-to-GPU links that have been up at once, since an operator last accepted fewer.
  int expected_links = 0;
  std::vector<FatalFault> fatal_faults = {};  ///< The recent ones, oldest first.
  /// An operator has accepted `expected_links`, even if other GPUs like this one have more.
  bool accepted_fewer_links = false;
  /// The findings of the latest fatal fault, until the GPU has recovered from each of them.
  std::vector<FatalFault> ongoing_faults = {};
  /// The value that a command last gave to each setting. The key is the action's word.
  std::vector<Attribute> commanded_settings = {};
  /// The findings of `gpuward diag`. Each stays until the GPU passes the test that raised it.
  std::vector<HealthReason> diag_findings = {};
  std::optional<WallTime> tested_at = {};  ///< When a diagnostic run last tested the GPU.
  /// When an operator last put the card back in service as a repeat offender. Earlier faults no
  /// longer count, on any node.
  std::optional<WallTime> new_start_at = {};

  bool operator==(const GpuHealthRecord&) const = default;
};

/// An InfiniBand or RoCE port that has been active, and so is expected to be active.
struct ExpectedPort {
  std::string name = {};  ///< The device and the port's number, such as "mlx5_0/1".
  /// The adapter's PCI address, by which the port is recognized if the kernel renames its device.
  std::string pci_address = {};

  bool operator==(const ExpectedPort&) const = default;
};

/// The health state that the agent stores for the node itself, apart from its GPUs.
struct HostHealthRecord {
  /// The findings that have had a `kRaised` event, and no `kCleared` event yet.
  std::vector<HealthReason> raised_findings = {};
  std::vector<HeldFinding> held_findings = {};  ///< They are discarded when the node reboots.
  std::vector<ExpectedPort> expected_ports = {};

  bool operator==(const HostHealthRecord&) const = default;
};

/// The health state that the agent stores for the whole node.
struct NodeHealthRecord {
  std::string boot_id = {};
  /// The kernel log's number for the last error that was read from it.
  std::optional<std::uint64_t> kernel_sequence = {};
  /// The node's inventory. A GPU in this list that no driver reports counts as missing.
  std::vector<GpuHealthRecord> gpus = {};
  /// The GPUs that were removed from the inventory, oldest first. History still refers to them.
  std::vector<GpuHealthRecord> removed = {};
  HostHealthRecord host = {};
  /// The PCI addresses of the cards that an operator has accepted as missing from their drivers.
  std::vector<std::string> accepted_addresses = {};

  bool operator==(const NodeHealthRecord&) const = default;
};

}  // namespace gpuward
