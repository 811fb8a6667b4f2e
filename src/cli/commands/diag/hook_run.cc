#include "cli/commands/diag/hook_run.h"

#include <algorithm>

#include "base/system/random.h"
#include "base/text/strings.h"
#include "base/time/clock.h"
#include "cli/commands/diag/local_run.h"
#include "cli/render/diag_problems.h"
#include "cli/source/local_agent.h"
#include "config/directories.h"

namespace gpuward::cli {
namespace {

using batch::HookOptions;
using batch::SchedulerJob;

/// Without a permanent agent, an on-demand agent supplies the readings. It gets a directory of its
/// own, because the hooks leave their notes for the next permanent agent in the usual one.
Result<LocalAgent> OpenAgent(config::FlagValues& flags) {
  LocalAgent permanent = TRY(LocalAgent::Open(flags, AgentKind::kPersistent));
  if (permanent.Read()) return permanent;
  std::string directory = config::RuntimeDirectories(permanent.Settings()).back();
  while (directory.ends_with('/')) directory.pop_back();
  flags["runtime_dir"] = directory + "-diag";
  return LocalAgent::Open(flags);
}

/// TORQUE may remove a job's list of GPUs before the epilogue runs, but the agent still has it.
std::vector<std::string> RecordedDevices(const LocalAgent& agent, const SchedulerJob& job) {
  const auto reply = agent.Get(api::kJobsRoute, {{"id", job.id}});
  if (!reply) return {};
  const auto found = std::ranges::find(reply->jobs, job.kind, &Job::kind);
  return found == reply->jobs.end() ? std::vector<std::string>() : found->devices;
}

Result<std::vector<std::string>> DevicesToTest(const SchedulerJob& job, const HookOptions& options,
                                               const LocalAgent& agent, const Node& node) {
  batch::JobDevices devices;
  if (MayHaveGpus(job, options)) {
    const std::string& proc_root = agent.Settings().proc_root;
    devices = TRY(DevicesOfJob(job, options, node, proc_root.empty() ? "/proc" : proc_root));
  } else {
    devices.uuids = RecordedDevices(agent, job);
  }
  for (const std::string& warning : devices.warnings) Warn("diag: " + warning);
  // The run itself leaves out a GPU that is in use, or that the agent knows another job to hold.
  for (const std::string& uuid : SharedDevices(job, options, node, devices.uuids)) {
    std::erase(devices.uuids, uuid);
    Warn(fmt::format("diag: {} is not tested, because other jobs may share it", uuid));
  }
  return std::move(devices.uuids);
}

void LogProblems(const DiagReport& report) {
  const std::string text = DiagProblemsText({.reports = {report}}, Terminal());
  for (const std::string_view line : Split(text, '\n')) {
    if (!line.empty()) Warn(fmt::format("diag: {}", line));
  }
}

/// A permanent agent has already raised these findings, but an on-demand agent raises none.
void MarkFailedGpus(const DiagReport& report, Node& node) {
  for (const DeviceDiagnosis& device : report.devices) {
    const auto failure = std::ranges::find(device.tests, Verdict::kFail, &TestResult::verdict);
    const auto gpu = std::ranges::find(node.gpus, device.gpu_uuid,
                                       [](const Gpu& each) { return each.identity.uuid; });
    if (failure == device.tests.end() || gpu == node.gpus.end() || gpu->health >= Health::kFailed)
      continue;
    AddReason(*gpu, {fmt::format("{}{}", kDiagFindingPrefix, EnumName(failure->test)),
                     failure->message, failure->action, node.time, Health::kFailed});
  }
}

}  // namespace

Result<std::optional<Node>> TestGpusOfJob(const SchedulerJob& job, const HookOptions& options,
                                          config::FlagValues flags,
                                          std::chrono::nanoseconds timeout) {
  const auto deadline = SinceBoot() + timeout;
  if (job.kind == JobKind::kSlurm && !MayHaveGpus(job, options)) return std::nullopt;
  LocalAgent agent = TRY(OpenAgent(flags));
  Node node = TRY(agent.Read());
  const CommonOptions common{
      .flags = flags, .gpus = TRY(DevicesToTest(job, options, agent, node)), .nodes = {}};
  if (common.gpus.empty()) return std::nullopt;

  std::optional<std::string> stop_reason;
  const RunObserver observer{.stop_reason = [&] {
    if (SinceBoot() >= deadline)
      stop_reason = "the run reached the hook's --diag-timeout of " + options.diag_timeout;
    return stop_reason;
  }};
  const RunOutcome outcome = TRY(RunOnThisNode(common, {.id = RandomHex(8), .job = job.id},
                                               observer, [](std::string_view /*reason*/) {}));
  // An agent's report says only that the run was cancelled, and not why.
  if (stop_reason) Warn("diag: " + *stop_reason);
  LogProblems(outcome.report);
  if (VerdictOf(outcome.report) != Verdict::kFail) return std::nullopt;
  node = agent.ReadNewRound().value_or(node);
  MarkFailedGpus(outcome.report, node);
  return node;
}

}  // namespace gpuward::cli
