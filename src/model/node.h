// Everything known of a node at one moment: what a snapshot holds.
#pragma once

#include <chrono>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "model/gpu.h"

namespace gpuward {

enum class DriverState : std::uint8_t {
  kOk,
  kStarting,
  kAbsent,     ///< The vendor's library is not installed.
  kNotLoaded,  ///< The library is there, but its kernel module is not.
  kMismatch,
  kNotPermitted,
  kUnresponsive,
  kError,
};
constexpr auto WordsOf(DriverState) {
  return Words("ok", "starting", "absent", "not_loaded", "mismatch", "not_permitted",
               "unresponsive", "error");
}

struct DriverStatus {
  Vendor vendor = {};
  DriverState state = DriverState::kStarting;
  std::string version = {};
  std::string message = {};
  std::string library_version = {};
  std::string simulation = {};  ///< The scenario, if the library is a stand-in.

  bool operator==(const DriverStatus&) const = default;
};

enum class Source : std::uint8_t { kAgent, kOnDemand };
constexpr auto WordsOf(Source) { return Words("agent", "on_demand"); }

/// Whose processes the GPUs' lists hold.
enum class Visibility : std::uint8_t { kAll, kOwn, kNone };
constexpr auto WordsOf(Visibility) { return Words("all", "own", "none"); }

/// What local callers learn of the agent itself.
struct AgentInfo {
  int pid = 0;
  std::string version = {};
  std::string url = {};
  std::string fingerprint = {};  ///< Of the settings that decide what it reports.
  std::vector<std::string> warnings = {};
  std::string config_file = {};
  std::string config_error = {};  ///< Why the last reload failed, if it did.
  std::string nvml_library = {};
  std::string sysroot = {};
  std::string pid_namespace = {};
  std::string store_error = {};       ///< Why nothing is being stored, if that is so.
  std::string kernel_log_error = {};  ///< Why it gives no Xids, likewise.

  bool operator==(const AgentInfo&) const = default;
};

struct Node {
  std::string name;
  Source source = Source::kAgent;
  std::string simulation = {};  ///< The scenario's name. Empty on real hardware.
  bool ready = false;           ///< The agent has finished starting: rates are in, too.
  WallTime time = {};
  std::string boot_id = {};
  std::chrono::nanoseconds taken_at{};  ///< Since boot.
  std::chrono::nanoseconds max_age{};   ///< Of the snapshot. A GPU's sample may be twice as old.
  std::vector<DriverStatus> drivers = {};
  std::vector<Gpu> gpus = {};
  Visibility processes_shown = Visibility::kAll;
  AgentInfo agent = {};

  bool operator==(const Node&) const = default;
};

/// Removes all that a GPU reported and that may since have changed.
void DropReadings(Sample& sample, Missing reason);

/// Whether the agent should have replaced this snapshot by `now`, a time since boot.
bool IsStale(const Node& node, std::chrono::nanoseconds now, std::string_view boot_id);

/// Whether the snapshot comes so long after one taken at `earlier` that the agent, or whoever was
/// following it, cannot have been running all the time.
inline bool FollowsPause(const Node& node, std::chrono::nanoseconds earlier) {
  return node.taken_at - earlier > node.max_age / 2;
}

/// Drops the readings from before a pause of the agent that ended at `resumed_at`. Their age says
/// nothing about the driver, which has its usual time to answer from then on.
void DropReadingsFromBeforePause(Node& node, std::chrono::nanoseconds resumed_at);

/// Drops the readings that are too old at `now`. If the snapshot itself is, no GPU counts as ok.
void Expire(Node& node, std::chrono::nanoseconds now, std::string_view boot_id);

/// Adds the reason, and makes the health at least as bad.
void AddReason(Gpu& gpu, HealthReason reason);

bool HasReason(const Gpu& gpu, std::string_view code);

/// The wall-clock time of a time since boot, by the clocks as they stood at this snapshot.
inline WallTime WallTimeOf(const Node& node, std::chrono::nanoseconds since_boot) {
  return node.time - (node.taken_at - since_boot);
}

/// Moves its times since boot to another machine's clock, on which it was taken at `now`.
void MoveToClock(Node& node, std::chrono::nanoseconds now);

/// Keeps one user's processes, or with no `uid` none.
void NarrowProcesses(Node& node, std::optional<std::uint32_t> uid);

/// Whether the GPU's readings are current, or it is known to be asleep.
bool IsUp(const Gpu& gpu);

/// Whether the agent has let go of its driver.
bool IsDetached(const Gpu& gpu);

/// Seconds from the GPU's last reading to `now`. None if it was never read.
std::optional<double> AgeOf(const Gpu& gpu, std::chrono::nanoseconds now);

/// Null if there is none.
const Gpu* FindGpu(std::span<const Gpu> gpus, std::string_view uuid);

/// That very process, and no later one with its PID.
bool HasProcess(const Gpu& gpu, const Process& process);

/// Whether an earlier partition of the GPU has the same GPU instance, and so the same memory and
/// engines.
bool SharesInstance(const Gpu& gpu, const Partition& partition);

/// "GPU 2", or the UUID of one that has vanished.
std::string DisplayName(const Gpu& gpu);

/// Empty if the GPU has no such attribute.
std::string_view AttributeOf(const Gpu& gpu, std::string_view key);

/// Empty if the GPU has no note on the metric.
std::string_view NoteOn(const Gpu& gpu, Metric metric);

/// Empty if the vendor's driver is not known.
std::string_view DriverVersionOf(const Node& node, Vendor vendor);

}  // namespace gpuward
