#include "batch/slurm/drain.h"

#include <algorithm>

#include "base/system/process.h"
#include "base/text/strings.h"
#include "control/drain_reason.h"

namespace gpuward::batch {

std::vector<std::string> NodeStateCommand(const std::string& node) {
  return {"sinfo", "--all", "--noheader", "--Node", "--nodes=" + node, "--format=%T|%E"};
}

Result<SlurmNodeState> ParseSlurmNodeState(std::string_view sinfo, const std::string& node) {
  const std::string_view line = sinfo.substr(0, sinfo.find('\n'));
  const std::size_t bar = line.find('|');
  if (bar == std::string_view::npos)
    return Fail("Slurm has no node " + Quoted(node) + " in any partition");
  const std::string_view state = line.substr(0, bar);
  const std::string_view reason = Trim(line.substr(bar + 1));
  const auto is_any_of = [&](std::initializer_list<std::string_view> words) {
    return std::ranges::any_of(words, [&](std::string_view word) { return state.contains(word); });
  };
  const bool has_jobs = is_any_of({"allocated", "mixed", "completing", "draining", "failing"});
  // An idle node that is due to reboot has the state "reboot", even if it is also drained or down.
  const bool is_down = is_any_of({"down", "fail", "inval", "reboot"});
  if (!is_down && !state.contains("drain"))
    return SlurmNodeState{SchedulerState::kInService, "", has_jobs};
  const bool is_ours = !is_down && reason.starts_with(kDrainReasonPrefix);
  return SlurmNodeState{
      is_ours ? SchedulerState::kDrainedByGpuward : SchedulerState::kDrainedByOthers,
      std::string(reason == "none" ? state : reason), has_jobs};
}

bool NeedsUpdate(const SlurmNodeState& present, std::string_view our_reason) {
  const bool may_change = present.state == SchedulerState::kInService ||
                          present.state == SchedulerState::kDrainedByGpuward;
  return may_change && present.reason != our_reason;
}

std::vector<std::string> UpdateCommand(const std::string& node, const std::string& reason) {
  // State=RESUME would also bring back a node that Slurm has marked as down in the meantime.
  if (reason.empty()) return {"scontrol", "update", "NodeName=" + node, "State=UNDRAIN"};
  return {"scontrol", "update", "NodeName=" + node, "State=DRAIN", "Reason=" + reason};
}

Result<std::string> RunSlurmCommand(std::vector<std::string> command) {
  const std::string program = command.front();
  command.front() = FindProgram(program, kSlurmDirectories);
  if (command.front().empty())
    return Fail("cannot find " + program, "set PATH in the hook's script");
  Result<std::string> output = RunAndCaptureOutput(command);
  if (!output) return Fail(program + " failed: " + MessageWithHint(output.error()));
  return output;
}

}  // namespace gpuward::batch
