// Follows the agent's snapshots while a command runs, and adds up what the command uses.
#pragma once

#include <map>
#include <optional>
#include <set>
#include <stop_token>
#include <string>

#include "cli/commands/run/process_tree.h"
#include "cli/commands/run/series_recorder.h"
#include "cli/source/gpu_selection.h"
#include "usage/process_energy.h"

namespace gpuward::cli {

class Measurement {
 public:
  struct MeasuredRun {
    Node node;
    UsageSummary summary;
    std::string note;  ///< Why it is not of the command's own processes, or lacks something.
    std::vector<Series> series = {};  ///< Of the summary's devices, whoever used them.
  };

  /// Call it just before the command starts.
  static Result<Measurement> Begin(Selection selection);

  /// Until it is told to stop. It outlasts the agent, and what it misses is a gap.
  void Follow(const std::stop_token& stop);

  /// `ended_at` is since boot.
  MeasuredRun Finish(std::chrono::nanoseconds ended_at);

 private:
  explicit Measurement(Selection selection) : selection_(std::move(selection)) {}

  void Take(Result<Node> read);
  void ChargeOwn(DeviceInterval device, WallTime from, WallTime to);
  void TakeEvents();
  void AddGaps(UsageSummary& summary);
  bool AgentIsSilent() const;
  /// Who gave no reading after the command had ended. Empty if all did.
  std::string SilentAtEnd(const UsageSummary& summary) const;
  Attribution OwnStake();
  /// Empty if the command's processes would have been recognised.
  std::string Obstacle() const;

  Selection selection_;
  ProcessTree tree_;
  IntervalBuilder interval_builder_;
  ProcessEnergyReader energy_;
  Trace trace_;
  Node node_;
  std::chrono::nanoseconds began_at_{};
  std::optional<std::chrono::nanoseconds> ended_at_;

  // Which of the two is true is known only at the end.
  UsageSummary own_;
  UsageSummary whole_;
  std::set<std::string> used_;  // The devices on which a process of the command was seen.
  bool saw_stranger_ = false;   // One that the agent could not find under /proc.
  bool saw_unlisted_ = false;
  bool lacks_energy_counts_ = false;          // The agent listed a process, and no energy for it.
  std::map<std::string, UsageSummary> gaps_;  // Of each GPU. These summaries hold nothing else.

  WallTime began_;
  std::int64_t last_event_ = 0;
  std::vector<Event> events_;
  bool has_all_events_ = false;       // Up to the last time that they were asked for.
  std::set<std::uint32_t> culprits_;  // The command's processes that events name.
};

}  // namespace gpuward::cli
