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

// The agent's own pace and memory make the last two moot.
constexpr auto kFlags = std::to_array<Flag>({{'g', "group", "GROUP"},
                                             {'e', "enable"},
                                             {'d', "disable"},
                                             {'s', "jstart", "JOB"},
                                             {'x', "jstop", "JOB"},
                                             {'j', "job", "JOB"},
                                             {'r', "jremove", "JOB"},
                                             {'v', "verbose"},
                                             {'u', "update-interval", "MS"},
                                             {'m', "max-keep-age", "SECONDS"}});

constexpr std::size_t kLongestId = 64;

// Scripts pass the scheduler's ID. Bare, a user could not take it, and root would stop the record
// that gpuward's own hooks keep of the same job.
std::string AgentsId(const std::string& id) { return "dcgmi-" + id; }

/// The caller's latest run, or else that of root, whose prolog may have started it. Another user's
/// job of the same ID is another job, which only root is shown, as in an epilog.
Result<std::optional<Job>> Find(const Host& host, const std::string& id) {
  const std::vector<Job> runs = TRY(host.Ask("GET", api::kJobsRoute, {{"id", AgentsId(id)}}));
  for (const uid_t uid : {geteuid(), uid_t{0}}) {
    if (const auto run = std::ranges::find(runs, uid, &Job::uid); run != runs.end()) return *run;
  }
  return geteuid() == 0 && !runs.empty() ? std::optional(runs.front()) : std::nullopt;
}

Result<ExitStatus> Start(const Host& host, const Node& node, int group, const std::string& id) {
  const std::string attempt = "Unable to start job for group";
  const std::vector<std::string> members =
      group == kAllGpus ? AllGpus(node) : TRY(host.FindGroup(node, group, attempt)).members;
  if (members.empty() && !host.IsOff())
    return FailAsDcgm(DcgmStatus::kEmptyGroup, attempt + ". Return: The specified group is empty.");
  api::Parameters parameters{{"id", AgentsId(id)}};
  if (group != kAllGpus) parameters.emplace_back("gpu", Join(members, ","));

  if (const auto started = host.Ask("POST", api::kStartJobRoute, parameters); !started) {
    // The agent's refusals come without their codes.
    if (!started.error().message.ends_with("is already running")) return Failure(started.error());
    return FailAsDcgm(DcgmStatus::kDuplicate,
                      attempt + ". Return: This Job Id is in use. Please use another job Id.");
  }
  return Print(fmt::format("Successfully started recording stats for {}.\n", Printable(id)));
}

/// A job that has stopped already is no error.
Result<> Stop(const Host& host, const std::string& id) {
  const auto stopped = host.Ask("POST", api::kStopJobRoute, {{"id", AgentsId(id)}});
  if (stopped) return {};
  if (!api::IsNotFound(stopped.error())) return Failure(stopped.error());
  const std::optional<Job> job = TRY(Find(host, id));
  if (job && job->state != JobState::kRunning) return {};
  return FailAsDcgm(DcgmStatus::kNoData, fmt::format("Job {} was not found.", id));
}

Result<ExitStatus> Report(const Host& host, const Node& node, const std::string& id, bool verbose) {
  const std::optional<Job> job = TRY(Find(host, id));
  if (!job) {
    return FailAsDcgm(DcgmStatus::kNoData,
                      "Unable to retrieve job statistics. Return: No data is available.");
  }
  if (!job->summary.gaps.empty())
    Warn("a part of this job has no readings; `gpuward job show` says why");
  return Print(fmt::format("Successfully retrieved statistics for job: {}. \n{}", Printable(id),
                           JobReport(node, job->summary, verbose)));
}

Result<ExitStatus> Run(Host& host, const Arguments& arguments) {
  const std::string_view action =
      TRY(arguments.OneOf({"enable", "disable", "jstart", "jstop", "job", "jremove"}));
  const int group = TRY(GroupId(arguments, "group"));
  const Node node = TRY(host.Read());
  if (node.source == Source::kOnDemand) {
    return Fail("stats needs an agent that stays, and this one was started on demand",
                "start one with `gpuward agent --background`");
  }
  if (action == "enable" || action == "disable") {
    const bool enable = action == "enable";
    TRY(host.FindGroup(
        node, group,
        enable ? "Unable to enable process watches for group" : "Unable to get group information"));
    return Print(enable ? "Successfully started process watches.\n"
                        : "Process stats watches cannot be disabled at this time.\n");
  }

  const std::string id = arguments.Text(action);
  if (id.empty() || id.size() > kLongestId)
    return BadInput(fmt::format("a job's ID takes from 1 to {} bytes", kLongestId));
  if (action == "jstart") return Start(host, node, group, id);
  if (action == "job") return Report(host, node, id, arguments.Has("verbose"));
  TRY(Stop(host, id));
  return Print(fmt::format("Successfully {} {}.\n",
                           action == "jstop" ? "stopped recording stats for" : "removed job",
                           Printable(id)));
}

}  // namespace

Subsystem StatsSubsystem() { return {"stats", "gpuward run", kFlags, Run}; }

}  // namespace gpuward::compat::dcgmi
