#include <unistd.h>

#include <algorithm>
#include <array>

#include "base/text/strings.h"
#include "base/text/unicode.h"
#include "compat/dcgmi/job_report.h"
#include "compat/dcgmi/output.h"
#include "compat/dcgmi/subsystems.h"

namespace gpuward::compat::dcgmi {
namespace {

// The last two flags are accepted and ignored, because the agent has its own interval and
// retention.
constexpr auto kFlags = std::to_array<FlagSpec>({{'g', "group", "GROUP"},
                                                 {'e', "enable"},
                                                 {'d', "disable"},
                                                 {'s', "jstart", "JOB"},
                                                 {'x', "jstop", "JOB"},
                                                 {'j', "job", "JOB"},
                                                 {'r', "jremove", "JOB"},
                                                 {'v', "verbose"},
                                                 {'u', "update-interval", "MS"},
                                                 {'m', "max-keep-age", "SECONDS"}});

constexpr std::size_t kMaxJobIdBytes = 64;

// Scripts pass the scheduler's job ID. Without a prefix, the agent would refuse that ID from an
// ordinary user, and root would stop the record that gpuward's scheduler hooks keep for the same
// job.
std::string AgentJobId(const std::string& id) { return "dcgmi-" + id; }

/// Returns the caller's latest job with this ID, or else root's, because a prolog may have started
/// the job. Only root, as in an epilog, also finds another user's job.
Result<std::optional<Job>> Find(const HostEngine& engine, const std::string& id) {
  const std::vector<Job> runs =
      TRY(engine.RequestJobs("GET", api::kJobsRoute, {{"id", AgentJobId(id)}}));
  for (const uid_t uid : {geteuid(), uid_t{0}}) {
    if (const auto run = std::ranges::find(runs, uid, &Job::uid); run != runs.end()) return *run;
  }
  return geteuid() == 0 && !runs.empty() ? std::optional(runs.front()) : std::nullopt;
}

Result<ExitStatus> Start(const HostEngine& engine, const Node& node, int group,
                         const std::string& id) {
  const std::string attempt = "Unable to start job for group";
  const std::vector<std::string> members =
      group == kAllGpus ? AllGpus(node) : TRY(engine.FindGroup(node, group, attempt)).members;
  if (members.empty() && !engine.IsDisabled())
    return FailAsDcgm(DcgmStatus::kEmptyGroup, attempt + ". Return: The specified group is empty.");
  api::QueryParameters parameters{{"id", AgentJobId(id)}};
  if (group != kAllGpus) parameters.emplace_back("gpu", Join(members, ","));

  if (const auto started = engine.RequestJobs("POST", api::kStartJobRoute, parameters); !started) {
    if (started.error().code != ErrorCode::kJobRunning) return Failure(started.error());
    return FailAsDcgm(DcgmStatus::kDuplicate,
                      attempt + ". Return: This Job Id is in use. Please use another job Id.");
  }
  return Print(fmt::format("Successfully started recording stats for {}.\n", Printable(id)));
}

/// Succeeds if the job has already stopped.
Result<> Stop(const HostEngine& engine, const std::string& id) {
  const auto stopped = engine.RequestJobs("POST", api::kStopJobRoute, {{"id", AgentJobId(id)}});
  if (stopped) return {};
  if (!api::IsNotFound(stopped.error())) return Failure(stopped.error());
  const std::optional<Job> job = TRY(Find(engine, id));
  if (job && job->state != JobState::kRunning) return {};
  return FailAsDcgm(DcgmStatus::kNoData, fmt::format("Job {} was not found.", id));
}

Result<ExitStatus> Report(const HostEngine& engine, const Node& node, const std::string& id,
                          bool verbose) {
  const std::optional<Job> job = TRY(Find(engine, id));
  if (!job) {
    return FailAsDcgm(DcgmStatus::kNoData,
                      "Unable to retrieve job statistics. Return: No data is available.");
  }
  if (!job->summary.gaps.empty())
    Warn("part of this job has no readings; run `gpuward job show` to see why");
  return Print(fmt::format("Successfully retrieved statistics for job: {}. \n{}", Printable(id),
                           JobReport(node, job->summary, verbose)));
}

Result<ExitStatus> Run(HostEngine& engine, const ParsedFlags& arguments) {
  const std::string_view action =
      TRY(arguments.OneOf({"enable", "disable", "jstart", "jstop", "job", "jremove"}));
  const int group = TRY(GroupId(arguments, "group"));
  const Node node = TRY(engine.ReadNode());
  if (node.source == SnapshotOrigin::kOnDemand) {
    return Fail("stats needs a long-running agent, but this agent was started on demand",
                "start one with `gpuward agent --background`");
  }
  if (action == "enable" || action == "disable") {
    const bool enable = action == "enable";
    TRY(engine.FindGroup(
        node, group,
        enable ? "Unable to enable process watches for group" : "Unable to get group information"));
    return Print(enable ? "Successfully started process watches.\n"
                        : "Process stats watches cannot be disabled at this time.\n");
  }

  const std::string id = arguments.Text(action);
  if (id.empty() || id.size() > kMaxJobIdBytes)
    return BadInput(fmt::format("a job's ID must be from 1 to {} bytes long", kMaxJobIdBytes));
  if (action == "jstart") return Start(engine, node, group, id);
  if (action == "job") return Report(engine, node, id, arguments.Has("verbose"));
  TRY(Stop(engine, id));
  return Print(fmt::format("Successfully {} {}.\n",
                           action == "jstop" ? "stopped recording stats for" : "removed job",
                           Printable(id)));
}

}  // namespace

Subsystem StatsSubsystem() { return {"stats", "gpuward run", kFlags, Run}; }

}  // namespace gpuward::compat::dcgmi
