#include <unistd.h>

#include <algorithm>

#include "api/page.h"
#include "api/record_documents.h"
#include "api/usage_documents.h"
#include "base/text/strings.h"
#include "base/text/unicode.h"
#include "base/time/clock.h"
#include "cli/commands/commands.h"
#include "cli/render/report.h"
#include "cli/source/gpu_selection.h"
#include "usage/meter.h"
#include "wire/records/shared_records.h"

namespace gpuward::cli {
namespace {

std::string RenderJob(const CommonOptions& common, const Node& node, const Job& job) {
  return common.json ? api::JobJson(node, job) : JobReport(node, job, Terminal::OfStdout());
}

/// The page embeds the history of the job's GPUs, and finds the job's partitions in that history.
Result<std::string> AsHtml(const LocalAgent& agent, const Node& node, const Job& job) {
  constexpr std::chrono::seconds kTimeout{30};
  const UsageSummary& summary = job.summary;
  api::QueryParameters parameters{
      {"since", FormatTime(summary.start)},
      {"until", FormatTime(std::max(summary.end, summary.start + std::chrono::milliseconds(1)))},
      {"exact", "true"}};
  for (const UsageAccount& account : summary.accounts) {
    if (!IsIncludedInWholeGpu(summary, account)) parameters.emplace_back("gpu", account.gpu_uuid);
  }
  const Result<std::string> history = agent.Call("GET", "/v1/history", parameters, kTimeout);
  if (!history && !api::IsNotFound(history.error())) return Failure(history.error());
  return api::HtmlReport(api::JobJson(node, job), history.value_or(""));
}

api::QueryParameters JobParameters(const JobOptions& options) {
  api::QueryParameters parameters{{"id", options.id}};
  if (!options.user.empty()) parameters.emplace_back("user", options.user);
  if (options.run) parameters.emplace_back("run", std::to_string(*options.run));
  return parameters;
}

/// Job IDs are unique only for each user. Without --user, an ID means the caller's job, or else a
/// scheduler's job. For root it may also mean the job of the only user who has that ID.
Result<Job> FindJob(GpuSelection& selection, const JobOptions& options, bool on_some_gpus) {
  const auto ask = [&](const JobOptions& wanted) -> Result<std::vector<Job>> {
    return TRY(selection.Agent().Get(api::kJobsRoute, selection.WithGpus(JobParameters(wanted))))
        .jobs;
  };
  if (options.user.empty()) {
    JobOptions own = options;
    own.user = std::to_string(geteuid());
    if (const auto runs = ask(own); runs && !runs->empty()) return runs->front();
  }
  const std::vector<Job> runs = TRY(ask(options));
  if (runs.empty()) {
    return Fail(fmt::format("there is no {}job {}{}", options.run ? "such run of " : "",
                            Quoted(options.id), on_some_gpus ? " on those GPUs" : ""),
                "`gpuward job list` shows them");
  }
  const auto scheduled =
      std::ranges::find_if(runs, [](const Job& job) { return job.kind != JobKind::kManual; });
  if (scheduled != runs.end()) return *scheduled;
  const bool of_one_user =
      std::ranges::count(runs, runs.front().uid, &Job::uid) == std::ssize(runs);
  if (!options.user.empty() || (of_one_user && geteuid() == 0)) return runs.front();
  return Fail(fmt::format("you have no job {}", Quoted(options.id)),
              "for another user's job with that ID, add --user");
}

Result<ExitStatus> ShowFleetJob(NodeSource& source, const CommonOptions& common,
                                const JobOptions& options) {
  if (options.html)
    return BadInput("--html needs the node's own history, so it excludes --node",
                    "run it on the node");
  if (!common.gpus.empty())
    return BadInput("--gpu excludes --node here, because a job of the fleet is shown whole");
  const std::optional<FleetJob> job =
      wire::DecodeFleetJob(TRY(source.Query(api::kFleetJobRoute, JobParameters(options))));
  if (!job) return Fail(ErrorCode::kBadAnswer, "the answer is damaged");
  if (job->other_matches > 0) {
    Warn(fmt::format(
        "{} more with this ID; choose with --run, --user or --node",
        job->other_matches == 1 ? "there is 1" : fmt::format("there are {}", job->other_matches)));
  }
  return Print(common.json ? api::FleetJobJson(*job) : FleetJobReport(*job, Terminal::OfStdout()));
}

}  // namespace

Result<ExitStatus> StartJob(const CommonOptions& common, const JobOptions& options) {
  GpuSelection selection = TRY(GpuSelection::Open(common, AgentKind::kPersistent));
  const Node node = TRY(selection.Read());
  api::QueryParameters parameters = selection.WithGpus();
  if (!options.id.empty()) parameters.emplace_back("id", options.id);
  if (!options.name.empty()) parameters.emplace_back("name", options.name);
  const wire::UsageReply reply = TRY(selection.Agent().Post(api::kStartJobRoute, parameters));
  const Job& job = reply.jobs.at(0);
  return PrintChange(common.json ? api::JobJson(node, job) : Printable(job.id) + '\n',
                     reply.warning);
}

Result<ExitStatus> StopJob(const CommonOptions& common, const JobOptions& options) {
  GpuSelection selection = TRY(GpuSelection::Open(common, AgentKind::kPersistent));
  const Node node = TRY(selection.Read());
  const wire::UsageReply reply =
      TRY(selection.Agent().Post(api::kStopJobRoute, JobParameters(options)));
  return PrintChange(RenderJob(common, node, reply.jobs.at(0)), reply.warning);
}

Result<ExitStatus> ShowJob(NodeSource& source, const CommonOptions& common,
                           const JobOptions& options) {
  if (source.IsFleet()) return ShowFleetJob(source, common, options);
  if (options.html && common.json) return BadInput("--html and --json exclude each other");
  if (options.html && isatty(STDOUT_FILENO) != 0)
    return BadInput("--html prints a web page, which a terminal cannot show",
                    "add `> report.html`");
  GpuSelection selection = TRY(GpuSelection::OpenForHistory(common, AgentKind::kPersistent));
  const Node node = TRY(selection.Read());
  const Job job = TRY(FindJob(selection, options, !common.gpus.empty()));
  return Print(options.html ? TRY(AsHtml(selection.Agent(), node, job))
                            : RenderJob(common, node, job));
}

}  // namespace gpuward::cli
