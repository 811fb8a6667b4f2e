#include <unistd.h>

#include <algorithm>

#include "api/page.h"
#include "api/usage_shapes.h"
#include "base/moment.h"
#include "base/text.h"
#include "base/time.h"
#include "base/unicode.h"
#include "cli/commands.h"
#include "cli/period.h"
#include "cli/report.h"
#include "cli/selection.h"
#include "cli/table.h"
#include "cli/units.h"
#include "model/meter.h"

namespace gpuward::cli {
namespace {

std::string Shown(const Invocation& invocation, const Node& node, const Job& job) {
  return invocation.json ? api::JobJson(node, job) : JobReport(node, job, Terminal::OfStdout());
}

/// With the history of those of its GPUs that the node still has. The page picks out its
/// partitions.
Result<std::string> AsHtml(const NodeSource& agent, const Node& node, const Job& job) {
  constexpr std::chrono::seconds kPatience{30};
  const Summary& summary = job.summary;
  api::Parameters parameters;
  for (const Account& account : summary.accounts) {
    if (FindGpu(node.gpus, account.gpu_uuid)) parameters.emplace_back("gpu", account.gpu_uuid);
  }
  if (parameters.empty()) return api::HtmlReport(api::JobJson(node, job), "");
  parameters.emplace_back("since", FormatTime(summary.start));
  parameters.emplace_back(
      "until", FormatTime(std::max(summary.end, summary.start + std::chrono::seconds(1))));
  return api::HtmlReport(api::JobJson(node, job),
                         TRY(agent.Call("GET", "/v1/history", parameters, kPatience)));
}

std::vector<Cell> RowOf(const Job& job) {
  std::vector<std::string> gpus;
  Usage all;
  for (const Account& account : job.summary.accounts) {
    if (IsWithinAnother(job.summary, account)) continue;
    all.Add(account.usage);
    gpus.push_back((account.index ? std::to_string(*account.index) : "-") +
                   (account.profile.empty() ? "" : ":" + account.profile));
  }
  const Statistic& utilization = all[Metric::kUtilization];
  const Statistic& memory = all[Metric::kMemoryUsed];
  return {
      {job.id},
      {job.run > 1 ? std::to_string(job.run) : ""},
      {std::string(Word(job.kind))},
      {job.user.empty() ? std::to_string(job.uid) : job.user},
      {std::string(Word(job.state)), job.state == JobState::kRunning ? Tint::kGreen : Tint::kNone},
      {FormatLocalTime(job.summary.start)},
      {ShowDuration(job.summary.seconds)},
      {Join(gpus, ",")},
      {utilization.seconds > 0 ? ShowRatio(utilization.mean) : "-"},
      {memory.seconds > 0 ? ShowBytes(memory.max) : "-"},
      {EnergyOf(job.summary).transform(ShowEnergy).value_or("-")},
      {job.name}};
}

}  // namespace

Result<ExitStatus> StartJob(const Invocation& invocation, const JobOptions& options) {
  Selection selection = TRY(Selection::Open(invocation, Need::kRealAgent));
  const Node node = TRY(selection.Read());
  const snapshot::Records records = TRY(selection.Agent().Tell(
      api::kStartJobRoute, selection.WithGpus({{"id", options.id}, {"name", options.name}})));
  const Job& job = records.jobs.at(0);
  return Acknowledge(invocation.json ? api::JobJson(node, job) : Printable(job.id) + '\n', records);
}

Result<ExitStatus> StopJob(const Invocation& invocation, const JobOptions& options) {
  Selection selection = TRY(Selection::Open(invocation, Need::kRealAgent));
  const Node node = TRY(selection.Read());
  const snapshot::Records records =
      TRY(selection.Agent().Tell(api::kStopJobRoute, {{"id", options.id}}));
  return Acknowledge(Shown(invocation, node, records.jobs.at(0)), records);
}

Result<ExitStatus> ShowJob(const Invocation& invocation, const JobOptions& options) {
  if (options.html && invocation.json) return Refuse("--html and --json exclude each other");
  if (options.html && isatty(STDOUT_FILENO) != 0)
    return Refuse("a web page is of no use on a terminal", "add `> report.html`");
  Selection selection = TRY(Selection::Open(invocation, Need::kRealAgent));
  const Node node = TRY(selection.Read());
  api::Parameters parameters{{"id", options.id}};
  if (options.run) parameters.emplace_back("run", std::to_string(*options.run));
  const std::vector<Job> runs =
      TRY(selection.Agent().Ask(api::kJobsRoute, selection.WithGpus(parameters))).jobs;
  if (runs.empty()) {
    return Fail(fmt::format("there is no {}job {}{}", options.run ? "such run of " : "",
                            Quoted(options.id), invocation.gpus.empty() ? "" : " on those GPUs"),
                "`gpuward job list` shows them");
  }
  // Users choose their IDs, and another may have chosen the same since.
  const auto own = std::ranges::find_if(
      runs, [](const Job& job) { return job.uid == geteuid() || job.AsOwner(); });
  const Job& job = own == runs.end() ? runs.front() : *own;
  return Print(options.html ? TRY(AsHtml(selection.Agent(), node, job))
                            : Shown(invocation, node, job));
}

Result<ExitStatus> ListJobs(const Invocation& invocation, const JobOptions& options,
                            const Period& period) {
  api::Parameters parameters = TRY(ParametersOf(period));
  parameters.emplace_back("limit", std::to_string(options.limit));
  Selection selection = TRY(Selection::Open(invocation, Need::kRealAgent));
  const Node node = TRY(selection.Read());
  const std::vector<Job> jobs =
      TRY(selection.Agent().Ask(api::kJobsRoute, selection.WithGpus(parameters))).jobs;
  if (std::ssize(jobs) == options.limit)
    Warn(fmt::format("these are the newest {}; --limit gives more", options.limit));
  if (invocation.json) return Print(api::JobsJson(node, jobs));

  Table table({{"ID", false, 0, 16},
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
  return Print(Title(node, "jobs", terminal) + (jobs.empty() ? "None.\n" : table.Render(terminal)));
}

}  // namespace gpuward::cli
