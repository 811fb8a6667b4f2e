#include "batch/slurm/drain.h"

#include <unistd.h>

#include <algorithm>

#include "base/system/file.h"
#include "base/system/process.h"
#include "base/text/strings.h"
#include "base/text/unicode.h"
#include "cli/render/terminal.h"

namespace gpuward::cli {
namespace {

constexpr std::string_view kOurs = "gpuward: ";
constexpr std::size_t kLongestReason = 200;

/// A hook has no PATH.
Result<std::string> Slurm(const std::string& program, std::vector<std::string> arguments) {
  const std::string file = FindProgram(program, "/usr/bin:/usr/local/bin:/opt/slurm/bin");
  if (file.empty()) return Fail("cannot find " + program, "set PATH in the hook's script");
  arguments.insert(arguments.begin(), file);
  Result<std::string> output = Capture(arguments);
  if (!output) return Fail(program + " failed: " + OneLine(output.error()));
  return output;
}

}  // namespace

std::string DrainReason(const Node& node, Health least) {
  std::vector<std::string> causes;
  for (const Gpu& gpu : node.gpus) {
    if (gpu.health < least || gpu.reasons.empty()) continue;
    causes.push_back(
        fmt::format("{} {}: {}", DisplayName(gpu), Word(gpu.health),
                    std::ranges::max(gpu.reasons, {}, &HealthReason::severity).message));
  }
  if (causes.empty()) return {};
  std::string reason =
      Shortened(Printable(std::string(kOurs) + Join(causes, "; ")), kLongestReason);
  std::erase(reason, '"');           // scontrol would strip one at the end.
  return std::string(Trim(reason));  // As it is when it is read back.
}

std::optional<DrainStep> NextStep(std::string_view sinfo, std::string_view our_reason) {
  const std::string_view line = sinfo.substr(0, sinfo.find('\n'));
  const std::size_t bar = line.find('|');
  if (bar == std::string_view::npos) return std::nullopt;
  const std::string_view state = line.substr(0, bar);
  const std::string_view its_reason = Trim(line.substr(bar + 1));
  const bool drained = state.contains("drain");
  // An idle node that is to reboot shows only that, whether or not it is drained or down.
  const bool down = state.contains("down") || state.contains("fail") || state.contains("inval") ||
                    state.starts_with("reboot");
  if (down || (drained && !its_reason.starts_with(kOurs))) return DrainStep::kNothing;
  if (our_reason.empty()) return drained ? DrainStep::kResume : DrainStep::kNothing;
  return drained && its_reason == our_reason ? DrainStep::kNothing : DrainStep::kDrain;
}

Result<> TellSlurm(const std::string& node, const std::string& reason) {
  const std::string lines =
      TRY(Slurm("sinfo", {"--all", "--noheader", "--Node", "--nodes=" + node, "--format=%T|%E"}));
  const std::optional<DrainStep> step = NextStep(lines, reason);
  if (!step) return Fail("Slurm has no node " + Quoted(node) + " in any partition");
  if (step == DrainStep::kNothing) return {};
  // RESUME would also bring back a node that Slurm has set down meanwhile.
  std::vector<std::string> change{"update", "NodeName=" + node,
                                  step == DrainStep::kDrain ? "State=DRAIN" : "State=UNDRAIN"};
  if (step == DrainStep::kDrain) change.push_back("Reason=" + reason);
  TRY(Slurm("scontrol", change));
  Warn(step == DrainStep::kDrain ? fmt::format("drained {}: {}", node, reason.substr(kOurs.size()))
                                 : "resumed " + node);
  return {};
}

Result<> TellTorque(const std::string& memory, const std::optional<std::string>& reason) {
  const std::string last = ReadFile(memory, 4096).value_or("");
  const std::string now = reason.value_or(last);
  if (!now.empty()) TRY(WriteAll(STDOUT_FILENO, fmt::format("ERROR {}\n", now)));
  return now == last ? Result<>() : ReplaceFile(memory, now, 0644);
}

}  // namespace gpuward::cli
