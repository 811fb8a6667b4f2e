#include "batch/slurm/drain.h"

#include "base/system/process.h"
#include "base/text/strings.h"
#include "batch/drain_reason.h"

namespace gpuward::batch {
namespace {

Result<std::string> RunSlurmProgram(const std::string& program,
                                    std::vector<std::string> arguments) {
  // Slurm runs its hooks without a PATH.
  const std::string file = FindProgram(program, "/usr/bin:/usr/local/bin:/opt/slurm/bin");
  if (file.empty()) return Fail("cannot find " + program, "set PATH in the hook's script");
  arguments.insert(arguments.begin(), file);
  Result<std::string> output = RunAndCaptureOutput(arguments);
  if (!output) return Fail(program + " failed: " + MessageWithHint(output.error()));
  return output;
}

}  // namespace

std::optional<DrainStep> NextDrainStep(std::string_view sinfo, std::string_view our_reason) {
  const std::string_view line = sinfo.substr(0, sinfo.find('\n'));
  const std::size_t bar = line.find('|');
  if (bar == std::string_view::npos) return std::nullopt;
  const std::string_view state = line.substr(0, bar);
  const std::string_view current_reason = Trim(line.substr(bar + 1));
  const bool drained = state.contains("drain");
  // An idle node that is due to reboot has the state "reboot", even if it is also drained or down.
  const bool down = state.contains("down") || state.contains("fail") || state.contains("inval") ||
                    state.starts_with("reboot");
  if (down || (drained && !current_reason.starts_with(kDrainReasonPrefix)))
    return DrainStep::kNothing;
  if (our_reason.empty()) return drained ? DrainStep::kResume : DrainStep::kNothing;
  return drained && current_reason == our_reason ? DrainStep::kNothing : DrainStep::kDrain;
}

Result<std::string> UpdateSlurmDrain(const std::string& node, const std::string& reason) {
  const std::string lines = TRY(RunSlurmProgram(
      "sinfo", {"--all", "--noheader", "--Node", "--nodes=" + node, "--format=%T|%E"}));
  const std::optional<DrainStep> step = NextDrainStep(lines, reason);
  if (!step) return Fail("Slurm has no node " + Quoted(node) + " in any partition");
  if (step == DrainStep::kNothing) return "";
  if (step == DrainStep::kResume) {
    // State=RESUME would also bring back a node that Slurm has marked as down in the meantime.
    TRY(RunSlurmProgram("scontrol", {"update", "NodeName=" + node, "State=UNDRAIN"}));
    return "resumed " + node;
  }
  TRY(RunSlurmProgram("scontrol",
                      {"update", "NodeName=" + node, "State=DRAIN", "Reason=" + reason}));
  return fmt::format("drained {}: {}", node, reason.substr(kDrainReasonPrefix.size()));
}

}  // namespace gpuward::batch
