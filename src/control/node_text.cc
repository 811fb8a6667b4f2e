#include "control/node_text.h"

#include <vector>

#include <fmt/core.h>

#include "base/text/strings.h"
#include "control/drain_reason.h"
#include "model/fleet.h"

namespace gpuward {
namespace {

std::string SchedulerResumeCommand(Scheduler scheduler, std::string_view node) {
  if (scheduler == Scheduler::kKubernetes) return fmt::format("`kubectl uncordon {}`", node);
  if (scheduler == Scheduler::kTorque) return fmt::format("`pbsnodes -c {}`", node);
  return fmt::format("`scontrol update nodename={} state=resume`", node);
}

}  // namespace

bool IsDrained(const DrainStatus& drain) {
  return drain.by_operator || IsDrainedAtScheduler(drain);
}

std::string DescribeSchedulerDrain(const DrainStatus& drain) {
  return WithDetail(fmt::format("drained in {}", DisplayName(drain.scheduler)),
                    drain.scheduler_reason);
}

std::string DescribeUnknownJobs(Scheduler scheduler) {
  std::string text = fmt::format("{} has not shown that the node is empty", DisplayName(scheduler));
  if (scheduler == Scheduler::kKubernetes)
    text += "; if this lasts, check that gpuward has the right to get pods";
  if (scheduler == Scheduler::kTorque) text += "; if this lasts, check that pbs_mom is running";
  return text;
}

std::optional<DrainNotice> DrainNoticeOf(const DrainStatus& drain, std::string_view node) {
  std::vector<std::string> causes;
  std::vector<std::string> commands;
  if (drain.by_operator) {
    causes.push_back(WithDetail(kOperatorCause, drain.operator_reason));
    commands.push_back(fmt::format("`gpuward nodes resume {}`", node));
  }
  if (drain.state == SchedulerState::kDrainedByOthers) {
    causes.push_back(DescribeSchedulerDrain(drain));
    commands.push_back(SchedulerResumeCommand(drain.scheduler, node));
  }
  if (!causes.empty()) {
    return DrainNotice{"the node is " + Join(causes, ", and "),
                       "to put the node back in service, run " + Join(commands, " and ")};
  }
  if (drain.state != SchedulerState::kDrainedByGpuward) return std::nullopt;
  return DrainNotice{"the node is " + DescribeSchedulerDrain(drain),
                     "gpuward ends this drain by itself once its cause has gone; `gpuward health` "
                     "says what to do about a fault"};
}

DrainStatus DrainOf(const NodeView& node) {
  DrainStatus drain = node.summary.drain;
  drain.by_operator = node.drained;
  return drain;
}

std::string_view StateOf(Allocation allocation, const DrainStatus& drain) {
  if (allocation == Allocation::kUnallocated && IsDrained(drain)) return "drained";
  return EnumName(allocation);
}

std::string_view ReconnectAdviceFor(const NodeView& node) {
  if (node.IsConnected()) return {};
  if (node.reason == kAgentStoppedReason)
    return "start the agent on the node, for example with `systemctl start gpuward`";
  if (node.reason == kNotJoinedReason) return "run `gpuward join` on the node";
  if (node.reason == kRevokedReason) {
    return "run `gpuward join` on the node with a new token, or forget the node with `gpuward "
           "nodes remove`";
  }
  return "check that the node is running and can reach the server, and run `gpuward doctor` there";
}

std::string StateText(const NodeView& node) {
  const bool also_drained = IsDrained(DrainOf(node)) && node.state != NodeState::kDrained;
  return fmt::format("{}{}", EnumName(node.state), also_drained ? ", drained" : "");
}

std::vector<std::string> NotesOn(const NodeView& node) {
  std::vector<std::string> notes{node.reason, node.problem};
  if (!node.refused_hosts.empty()) notes.emplace_back("another host has its enrolment");
  if (!node.duplicate_uuids.empty())
    notes.push_back("shares a GPU's UUID with " + node.duplicate_uuids.front().other_node);
  std::erase(notes, "");
  return notes;
}

}  // namespace gpuward
