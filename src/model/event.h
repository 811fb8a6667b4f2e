// What has happened to a GPU's health, and what the agent remembers of it. Stored records hold the
// numbers of these enums: append only.
#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "model/gpu.h"

namespace gpuward {

enum class Cause : std::uint8_t { kUnknown, kHardware, kApplication };
constexpr auto WordsOf(Cause) { return Words("unknown", "hardware", "application"); }

/// The one finding that comes from a job, and not from the GPU.
inline constexpr std::string_view kLeftoverCode = "leftover_process";

/// The finding of a GPU whose driver the agent has let go of.
inline constexpr std::string_view kDetachedCode = "detached";

/// Starts the code of a notice that a container uses more than its share. Its names follow.
inline constexpr std::string_view kOverShareCode = "over_share:";

enum class EventKind : std::uint8_t { kRaised, kCleared, kXid };
constexpr auto WordsOf(EventKind) { return Words("raised", "cleared", "xid"); }

struct Event {
  std::int64_t id = 0;  ///< Rises from one event to the next, across restarts too.
  EventKind kind = EventKind::kRaised;
  HealthReason reason = {};  ///< Its `since` is the event's time.
  Cause cause = Cause::kUnknown;
  std::optional<int> index = {};
  std::string uuid = {};
  std::string partition_uuid = {};
  Health health = Health::kOk;  ///< The GPU's, afterwards.
  std::optional<int> xid = {};
  std::optional<Process> process = {};
  std::string detail = {};        ///< The kernel's words, which can name a process.
  bool process_withheld = false;  ///< It named a process that is known to be another user's.

  bool operator==(const Event&) const = default;
};

/// A finding that outlasts the reading or the Xid behind it.
struct HeldFinding {
  HealthReason reason;
  std::optional<std::chrono::nanoseconds> passes_at = {};  ///< Since boot. None for a fatal one.

  bool operator==(const HeldFinding&) const = default;
};

struct GpuRecord {
  Vendor vendor = {};
  Identity identity = {};
  std::vector<HealthReason> announced = {};  ///< Those that events have raised and not yet cleared.

  /// All of this is void after a reboot.
  struct ThisBoot {
    std::vector<HeldFinding> held_findings = {};
    std::map<Metric, double> counts = {};  ///< Of uncorrected errors, as last seen.
    std::vector<XidCount> xids = {};
    int last_xid = 0;
    double energy_joules = 0;

    bool operator==(const ThisBoot&) const = default;
  } boot = {};
  std::string serial = {};  ///< The last that was read.

  bool operator==(const GpuRecord&) const = default;
};

/// Its GPUs are the node's inventory: one that is not there has gone missing.
struct HealthRecord {
  std::string boot_id = {};
  std::optional<std::uint64_t> kernel_sequence = {};  ///< Of the last Xid taken from the log.
  std::vector<GpuRecord> gpus = {};
  /// The cards that have left the inventory, oldest first. History still names them.
  std::vector<GpuRecord> removed = {};

  bool operator==(const HealthRecord&) const = default;
};

}  // namespace gpuward
