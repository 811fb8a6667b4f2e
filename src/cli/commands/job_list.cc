#include "api/record_documents.h"
#include "api/record_requests.h"
#include "api/usage_documents.h"
#include "base/text/strings.h"
#include "base/time/elapsed_text.h"
#include "base/time/timestamp.h"
#include "cli/commands/commands.h"
#include "cli/commands/period.h"
#include "cli/render/report.h"
#include "cli/render/table.h"
#include "cli/render/units.h"
#include "cli/source/gpu_selection.h"
#include "model/host_ranges.h"
#include "usage/meter.h"
#include "usage/notes.h"
#include "wire/records/shared_records.h"

namespace gpuward::cli {
namespace {

/// The column that the list is ranked by is the last to be dropped from a narrow terminal. For a
/// fleet's jobs, the GPU-hours matter more than the peak memory.
TextTable JobTable(const JobListOptions& options, bool of_fleet) {
  const auto sort = options.filters.find("sort");
  const bool by_hours =
      sort != options.filters.end() && (sort->second == "waste" || sort->second == "gpu_hours");
  const bool keeps_hours = by_hours || of_fleet;
  return TextTable({{"ID", false, 0, 16},
                    {"RUN", true, 0, 0, true},
                    {"KIND", false, 6},
                    {"USER", false, 2, 8, true},
                    {"ACCOUNT", false, 5, 8, true},
                    {"STATE"},
                    {"START", false, 5},
                    {"TIME", true, 1},
                    {"NODES", false, 3, 12, true},
                    {"GPUS", false, 3, 7},
                    {"GPU-HOURS", true, keeps_hours ? 0 : 8},
                    {"IDLE HOURS", true, by_hours ? 0 : 7},
                    {"UTIL", true},
                    {"PEAK MEMORY", true, keeps_hours ? 6 : 0},
                    {"ENERGY", true},
                    {"NAME", false, 4, 10, true}});
}

std::vector<TableCell> RowOf(const JobOverview& job, double seconds, std::string nodes,
                             std::string gpus) {
  return {{job.id},
          {job.run > 1 ? std::to_string(job.run) : ""},
          {std::string(EnumName(job.kind))},
          {ShowUser(job)},
          {job.labels.account},
          {std::string(EnumName(job.state)),
           job.state == JobState::kRunning ? TextStyle::kGreen : TextStyle::kNone},
          {FormatLocalTime(job.start)},
          {FormatElapsed(seconds)},
          {std::move(nodes)},
          {std::move(gpus)},
          {FormatHours(job.gpu_hours)},
          {job.idle_gpu_hours.transform(FormatHours).value_or("-")},
          {job.mean_utilization.transform(ShowRatio).value_or("-")},
          {job.peak_memory_bytes.transform(ShowBytes).value_or("-")},
          {job.energy_joules.transform(ShowEnergy).value_or("-")},
          {job.name.empty() ? job.labels.workload : job.name}};
}

/// Returns text such as "0,1" or "2:3g.40gb".
std::string ShowDevices(const UsageSummary& summary) {
  std::vector<std::string> gpus;
  for (const UsageAccount& account : summary.accounts) {
    if (IsIncludedInWholeGpu(summary, account)) continue;
    gpus.push_back((account.index ? std::to_string(*account.index) : "-") +
                   (account.profile.empty() ? "" : ":" + account.profile));
  }
  return Join(gpus, ",");
}

void WarnIfPageIsFull(std::size_t jobs, const JobListOptions& options) {
  if (std::cmp_less(jobs, options.limit)) return;
  Warn(fmt::format("there may be more than these {}; use --page {} or --limit to see more",
                   options.limit, options.page + 1));
}

Result<ExitStatus> ListFleetJobs(NodeSource& source, const CommonOptions& common,
                                 const JobListOptions& options,
                                 const api::QueryParameters& parameters) {
  if (!common.gpus.empty())
    return BadInput("--gpu excludes --node here, because a job of the fleet is listed whole");
  const auto list = wire::DecodeFleetJobList(TRY(source.Query(api::kJobsRoute, parameters)));
  if (!list) return Fail(ErrorCode::kBadAnswer, "the answer is damaged");
  const std::vector<JobOverview>& jobs = list->jobs;
  WarnIfPageIsFull(jobs.size(), options);
  if (common.json) return Print(api::JobListJson(*list));
  if (!list->incomplete_nodes.empty()) Warn(DescribeIncompleteNodes(list->incomplete_nodes));
  if (options.csv) return Print(api::JobListCsv(jobs));

  TextTable table = JobTable(options, true);
  for (const JobOverview& job : jobs)
    table.Add(RowOf(job, job.Seconds(), FoldHostNames(job.nodes), std::to_string(job.devices)));
  const Terminal terminal = Terminal::OfStdout();
  const bool simulated = std::ranges::any_of(jobs, &JobOverview::simulated);
  return Print(ReportTitle(Join(common.nodes, ","), "jobs", simulated, terminal) +
               (jobs.empty() ? "None.\n" : table.Render(terminal)));
}

Result<ExitStatus> ListLocalJobs(const CommonOptions& common, const JobListOptions& options,
                                 const api::QueryParameters& parameters) {
  GpuSelection selection = TRY(GpuSelection::OpenForHistory(common, AgentKind::kPersistent));
  const Node node = TRY(selection.Read());
  const wire::UsageReply reply =
      TRY(selection.Agent().Get(api::kJobsRoute, selection.WithGpus(parameters)));
  WarnIfPageIsFull(reply.jobs.size(), options);
  if (common.json)
    return PrintQueryResult(api::JobsJson(node, reply.jobs, reply.warning), "jobs", reply.warning);

  std::vector<JobOverview> overviews;
  TextTable table = JobTable(options, false);
  for (const Job& job : reply.jobs) {
    JobOverview& overview = overviews.emplace_back(OverviewOf(job, node.name));
    overview.simulated = !node.simulation.empty();
    table.Add(RowOf(overview, job.summary.seconds, "", ShowDevices(job.summary)));
  }
  if (options.csv) return PrintQueryResult(api::JobListCsv(overviews), "jobs", reply.warning);
  const Terminal terminal = Terminal::OfStdout();
  return PrintQueryResult(ReportTitle(node, "jobs", terminal) +
                              (overviews.empty() ? "None.\n" : table.Render(terminal)),
                          "jobs", reply.warning);
}

}  // namespace

Result<ExitStatus> ListJobs(NodeSource& source, const CommonOptions& common,
                            const JobListOptions& options, const PeriodOptions& period) {
  api::QueryParameters parameters = TRY(ParametersOf(period));
  parameters.insert(parameters.end(), options.filters.begin(), options.filters.end());
  parameters.emplace_back("limit", std::to_string(options.limit));
  const std::int64_t offset = std::int64_t{options.page - 1} * std::max(options.limit, 0);
  if (offset > api::kMaxJobOffset)
    return BadInput(fmt::format("--page: pages reach only the first {} jobs", api::kMaxJobOffset),
                    "narrow the list with --until");
  if (offset > 0) parameters.emplace_back("offset", std::to_string(offset));
  return source.IsFleet() ? ListFleetJobs(source, common, options, parameters)
                          : ListLocalJobs(common, options, parameters);
}

}  // namespace gpuward::cli
