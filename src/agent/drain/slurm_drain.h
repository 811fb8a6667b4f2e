// Follows the node's state in Slurm, and drains and resumes the node there. A change is made only
// right after Slurm has been asked, so that an administrator's drain is seen first. All methods run
// on the event loop.
#pragma once

#include <chrono>
#include <optional>
#include <string>

#include "agent/program_runner.h"
#include "batch/slurm/drain.h"
#include "model/node.h"

namespace gpuward::agent {

class SlurmDrain {
 public:
  /// `on_answer` must cause a round soon.
  SlurmDrain(net::EventLoop& loop, net::Task on_answer)
      : commands_(loop), on_answer_(std::move(on_answer)) {}

  /// Fills in what Slurm last said. The state is unknown if Slurm has not been asked since `since`,
  /// which counts from boot.
  void Describe(DrainStatus& status, std::chrono::nanoseconds since) const;

  /// Asks Slurm if that is due, or acts on its answer. Call it in each round, after `Describe`.
  /// `wanted` is the result of `DrainWantedByAgent`.
  void Act(const Node& node, const std::optional<std::string>& wanted,
           std::chrono::nanoseconds interval);

  void AskSoon() { must_ask_ = true; }
  void OnChildExit(pid_t pid, int wait_status) { commands_.OnChildExit(pid, wait_status); }

 private:
  void FindNodeName(std::string fallback);
  void Ask(bool may_act);
  void Update(const std::string& reason);
  bool NeedsUpdate(const std::optional<std::string>& wanted) const;

  ProgramRunner commands_;
  net::Task on_answer_;
  std::string node_name_;  // Slurm's name for the node. It is empty until it has been looked up.
  Result<batch::SlurmNodeState> answer_ = batch::SlurmNodeState();
  std::chrono::nanoseconds asked_at_{};  // When the command that gave `answer_` was started.
  std::chrono::nanoseconds answered_at_{};
  bool must_ask_ = true;
  bool may_act_ = false;  // `answer_` is new, and no change has been tried since the last poll.
  std::string written_reason_;
  std::string update_problem_;
};

}  // namespace gpuward::agent
