#include "agent/drain/slurm_drain.h"

#include <algorithm>

#include "base/system/process.h"
#include "base/text/strings.h"
#include "base/time/clock.h"
#include "batch/slurm/job.h"

namespace gpuward::agent {
namespace {

using namespace std::chrono_literals;
using std::chrono::nanoseconds;

constexpr auto kMaxAnswerAge = 2s;  // An older answer is too old to act on.

/// Every node of a cluster asks the one controller, so a node asks often only while somebody waits
/// for the answer.
nanoseconds PollInterval(const Node& node, nanoseconds interval) {
  const DrainStatus& drain = node.drain;
  const bool is_awaited = std::ranges::any_of(node.repairs, &Repair::IsUnderWay) ||
                          (drain.by_operator && drain.has_jobs.value_or(true));
  return is_awaited ? std::clamp<nanoseconds>(5 * interval, 1s, 10s)
                    : std::clamp<nanoseconds>(30 * interval, 3s, 60s);
}

}  // namespace

void SlurmDrain::Describe(DrainStatus& status, nanoseconds since) const {
  if (asked_at_ < since) return;
  if (!answer_) {
    status.problem = MessageWithHint(answer_.error());
  } else if (answer_->state != SchedulerState::kUnknown) {
    status.state = answer_->state;
    status.scheduler_reason = answer_->reason;
    status.has_jobs = answer_->has_jobs;
    status.problem = update_problem_;
  }
}

void SlurmDrain::Act(const Node& node, const std::optional<std::string>& wanted,
                     nanoseconds interval) {
  if (commands_.IsBusy()) return;
  const bool needs_update = NeedsUpdate(wanted);
  if (!needs_update && node.drain.state != SchedulerState::kUnknown) update_problem_.clear();
  if (std::exchange(may_act_, false) && needs_update &&
      SinceBoot() - answered_at_ < kMaxAnswerAge) {
    Update(wanted.value_or(""));
  } else if (std::exchange(must_ask_, false) ||
             SinceBoot() - answered_at_ >= PollInterval(node, interval)) {
    node_name_.empty() ? FindNodeName(batch::SlurmNodeName(node)) : Ask(true);
  }
}

// A hook with `--drain-on warning` words the same drain differently, so each text is written once.
bool SlurmDrain::NeedsUpdate(const std::optional<std::string>& wanted) const {
  if (!wanted || !answer_ || !batch::NeedsUpdate(*answer_, *wanted)) return false;
  const bool only_rewords = !wanted->empty() && !answer_->reason.empty();
  return !only_rewords || *wanted != written_reason_;
}

// A node's name in slurm.conf need not be its host name.
void SlurmDrain::FindNodeName(std::string fallback) {
  if (GetEnvironmentVariable("SLURMD_NODENAME")) {
    node_name_ = std::move(fallback);
    Ask(true);
    return;
  }
  commands_.RunSchedulerCommand(
      {"scontrol", "show", "aliases"},
      [this, fallback = std::move(fallback)](const Result<std::string>& output) {
        const std::string name(output ? Trim(*output) : "");
        const bool is_one = !name.empty() && !name.contains(' ');
        node_name_ = is_one ? name : fallback;
        Ask(true);
      });
}

void SlurmDrain::Ask(bool may_act) {
  commands_.RunSchedulerCommand(
      batch::NodeStateCommand(node_name_),
      [this, may_act, started_at = SinceBoot()](const Result<std::string>& output) {
        answer_ =
            output ? batch::ParseSlurmNodeState(*output, node_name_) : Failure(output.error());
        if (!answer_) node_name_.clear();
        asked_at_ = started_at;
        answered_at_ = SinceBoot();
        may_act_ = may_act;
        on_answer_();
      });
}

void SlurmDrain::Update(const std::string& reason) {
  commands_.RunSchedulerCommand(batch::UpdateCommand(node_name_, reason),
                                [this, reason](const Result<std::string>& output) {
                                  update_problem_ = output ? "" : MessageWithHint(output.error());
                                  if (output) written_reason_ = reason;
                                  Ask(false);
                                });
}

}  // namespace gpuward::agent
