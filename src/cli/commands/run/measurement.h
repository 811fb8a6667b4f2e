// Follows the agent's snapshots while a command runs, and adds up what the command uses. Call
// `Begin`, `Follow` and `Finish` in that order. `Follow` may run on another thread, but no two
// calls may overlap.
#pragma once

#include <map>
#include <optional>
#include <set>
#include <stop_token>
#include <string>

#include "cli/commands/run/process_tree.h"
#include "cli/commands/run/series_recorder.h"
#include "cli/source/gpu_selection.h"
#include "host/load_meter.h"
#include "host/rank_reader.h"
#include "usage/diagnosis/job_analysis.h"
#include "usage/process_energy.h"

namespace gpuward::cli {

class Measurement {
 public:
  /// What the command used, and the node's last snapshot.
  struct MeasuredRun {
    Node node;
    UsageSummary summary;
    std::string note;  ///< Says why the figures are incomplete, or cover whole GPUs.
    std::vector<UsageSeries> series = {};  ///< The devices' readings over time, whoever used them.
  };

  /// Call it just before the command starts. `held` has the UUIDs of the devices that the command
  /// has been given, which are reported even if it never uses them.
  static Result<Measurement> Begin(GpuSelection selection, std::vector<std::string> held);

  /// Collects snapshots until `stop` is requested. Any time without an agent becomes a gap.
  void Follow(pid_t command, const std::stop_token& stop);

  /// `ended_at` is the time since boot at which the command ended.
  MeasuredRun Finish(std::chrono::nanoseconds ended_at);

 private:
  /// The use of the devices, and the analysis of that use.
  struct Scope {
    /// Adds an interval that the summary has been `charged` with to its timeline and its analysis.
    void Add(const DeviceInterval& device, const Attribution& attribution, const Interval& charged,
             DeviceTie tie);

    JobAnalysis analysis;
    UsageSummary summary = {};
  };

  Measurement(GpuSelection selection, Node node, std::vector<std::string> held);

  void AddSnapshot(Result<Node> read);
  void ChargeCommand(DeviceInterval device, WallTime from, WallTime to);
  /// Returns `kAssigned` for a device that the command holds, and `otherwise` for any other.
  DeviceTie TieTo(DeviceRef device, DeviceTie otherwise) const;
  void Diagnose(pid_t command);
  void FetchEvents();
  void AddGaps(UsageSummary& summary);
  bool AgentIsStale() const;
  /// Names the agent or GPU that sent no reading after the command ended, or returns an empty
  /// string.
  std::string NotReportingAtEnd(const UsageSummary& summary) const;
  Attribution CommandAttribution();
  /// Says why the command's processes may have gone unrecognised, or returns an empty string.
  std::string WhyNotPerProcess() const;

  GpuSelection selection_;
  std::vector<std::string> held_;
  ProcessTree tree_;
  IntervalBuilder interval_builder_;
  ProcessEnergyReader energy_;
  SeriesRecorder series_;
  Node node_;
  std::chrono::nanoseconds began_at_{};
  std::optional<std::chrono::nanoseconds> ended_at_;

  // Both scopes are kept, because only at the end is it known whether the command's own
  // processes could be told apart.
  Scope by_command_;
  Scope by_device_;
  ProcessParents parents_{"/proc"};
  LoadMeter load_{"/proc", ""};
  RankReader ranks_{"/proc"};
  std::set<std::string> used_devices_;  // The devices on which a process of the command was seen.
  bool saw_unnamed_process_ = false;    // The agent could not find a GPU's process under /proc.
  bool saw_unlistable_device_ = false;
  std::map<std::string, UsageSummary> gaps_;  // Each GPU's gaps. These summaries hold nothing else.

  WallTime began_;
  std::int64_t last_event_ = 0;
  std::vector<Event> events_;
  bool has_all_events_ = false;  // No event was missing at the time of the latest request.
  std::set<std::uint32_t> faulting_pids_;  // The command's processes that events name.
};

}  // namespace gpuward::cli
