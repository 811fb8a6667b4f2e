#include <unistd.h>

#include <algorithm>

#include "api/page.h"
#include "api/usage_documents.h"
#include "base/text/strings.h"
#include "base/text/unicode.h"
#include "base/time/clock.h"
#include "base/time/timestamp.h"
#include "cli/commands/commands.h"
#include "cli/commands/period.h"
#include "cli/render/report.h"
#include "cli/render/table.h"
#include "cli/render/units.h"
#include "cli/source/gpu_selection.h"
#include "usage/meter.h"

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

std::vector<TableCell> RowOf(const Job& job) {
  std::vector<std::string> gpus;
  Usage all;
  for (const UsageAccount& account : job.summary.accounts) {
    if (IsIncludedInWholeGpu(job.summary, account)) continue;
    all.Add(account.usage);
    gpus.push_back((account.index ? std::to_string(*account.index) : "-") +
                   (account.profile.empty() ? "" : ":" + account.profile));
  }
  const Statistic& utilization = all[Metric::kUtilization];
  const Statistic& memory = all[Metric::kMemoryUsed];
  return {{job.id},
          {job.run > 1 ? std::to_string(job.run) : ""},
          {std::string(EnumName(job.kind))},
          {job.user.empty() ? std::to_string(job.uid) : job.user},
          {std::string(EnumName(job.state)),
           job.state == JobState::kRunning ? TextStyle::kGreen : TextStyle::kNone},
          {FormatLocalTime(job.summary.start)},
          {ShowDuration(job.summary.seconds)},
          {Join(gpus, ",")},
          {utilization.seconds > 0 ? ShowRatio(utilization.mean) : "-"},
          {memory.seconds > 0 ? ShowBytes(memory.max) : "-"},
          {EnergyOf(job.summary).transform(ShowEnergy).value_or("-")},
          {job.name}};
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

Result<ExitStatus> ShowJob(const CommonOptions& common, const JobOptions& options) {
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

Result<ExitStatus> ListJobs(const CommonOptions& common, const JobOptions& options,
                            const PeriodOptions& period) {
  api::QueryParameters parameters = TRY(ParametersOf(period));
  parameters.emplace_back("limit", std::to_string(options.limit));
  GpuSelection selection = TRY(GpuSelection::OpenForHistory(common, AgentKind::kPersistent));
  const Node node = TRY(selection.Read());
  const wire::UsageReply reply =
      TRY(selection.Agent().Get(api::kJobsRoute, selection.WithGpus(parameters)));
  const std::vector<Job>& jobs = reply.jobs;
  if (std::ssize(jobs) == options.limit)
    Warn(fmt::format("these are the newest {}; use --limit to see more", options.limit));
  if (common.json)
    return PrintQueryResult(api::JobsJson(node, jobs, reply.warning), "jobs", reply.warning);

  TextTable table({{"ID", false, 0, 16},
                   {"RUN", true, 0, 0, true},
                   {"KIND", false, 6},
                   {"USER", false, 2, 8},
                   {"STATE"},
                   {"START", false, 5},
                   {"TIME", true, 1},
                   {"GPUS", false, 3, 7},
                   {"UTIL", true},
                   {"PEAK MEMORY", true},
                   {"ENERGY", true},
                   {"NAME", false, 4, 10, true}});
  for (const Job& job : jobs) table.Add(RowOf(job));
  const Terminal terminal = Terminal::OfStdout();
  return PrintQueryResult(
      ReportTitle(node, "jobs", terminal) + (jobs.empty() ? "None.\n" : table.Render(terminal)),
      "jobs", reply.warning);
}

}  // namespace gpuward::cli
