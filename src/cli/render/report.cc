#include "cli/render/report.h"

#include <algorithm>

#include "base/text/strings.h"
#include "base/time/elapsed_text.h"
#include "base/time/timestamp.h"
#include "cli/render/diagnoses.h"
#include "cli/render/gpu_table.h"
#include "cli/render/table.h"
#include "cli/render/units.h"
#include "control/event_text.h"
#include "model/host_ranges.h"
#include "model/model_name.h"
#include "usage/meter.h"
#include "usage/notes.h"

namespace gpuward::cli {
namespace {

using enum Metric;

std::string Mean(const Usage& usage, Metric metric) {
  return usage[metric].seconds > 0 ? Show(usage[metric].mean, metric) : "-";
}

std::string Peak(const Usage& usage, Metric metric) {
  return usage[metric].seconds > 0 ? Show(usage[metric].max, metric) : "-";
}

std::string ShowCoverage(const UsageSummary& summary, const UsageAccount& account) {
  const double ratio = Coverage(summary, account);
  if (ratio >= kMinFullCoverage) return "";
  return account.usage.seconds > 0 && ratio < 0.01 ? "<1%" : ShowRatio(ratio);
}

std::vector<TableColumn> DeviceColumns() {
  return {{"GPU", true},
          {"NAME", false, 3, 10},
          {"UTIL", true},
          {"SM", true, 5, 0, true},
          {"IDLE", true, 2},
          {"PEAK MEMORY", true},
          {"POWER", true, 4},
          {"ENERGY", true},
          {"MAX TEMP", true, 6, 0, true},
          {"THROTTLED", true, 1, 0, true},
          {"COVERED", true, 0, 0, true}};
}

std::vector<TableCell> RowOf(const UsageSummary& summary, const UsageAccount& account) {
  const Usage usage = ReportedUsage(account);
  const std::string name =
      account.partition_uuid.empty() ? ShortModelName(account.name) : " " + PartitionName(account);

  return {{IsIncludedInWholeGpu(summary, account)
               ? ""
               : account.index.transform([](int i) { return std::to_string(i); }).value_or("-")},
          {name},
          {Mean(usage, kUtilization)},
          {Mean(usage, kSmActive)},
          {usage.IdleRatio().transform(ShowRatio).value_or("-")},
          {Peak(usage, kMemoryUsed)},
          {Mean(usage, kPower)},
          {usage.totals[UsageTotal::kEnergy].transform(ShowEnergy).value_or("-")},
          {Peak(usage, usage[kTemperature].seconds > 0 ? kTemperature : kHotspotTemperature)},
          {usage.totals[UsageTotal::kThrottled].transform(FormatElapsed).value_or("-")},
          {ShowCoverage(summary, account), TextStyle::kYellow}};
}

std::string ShowFaultTotal(const UsageSummary& summary) {
  const std::int64_t count = summary.fault_count;
  if (count == 0) return summary.faults_unknown ? "faults unknown" : "no faults";
  return fmt::format("{}{} fault{}", summary.faults_unknown ? "at least " : "", count,
                     count == 1 ? "" : "s");
}

/// Returns a line for each listed fault. Each line starts with `prefix`.
std::string ShowFaults(const UsageSummary& summary, const std::string& prefix,
                       const Terminal& terminal) {
  std::string text;
  for (Event fault : summary.faults) {
    const auto account = std::ranges::find(summary.accounts, fault.uuid, &UsageAccount::gpu_uuid);
    if (account != summary.accounts.end()) fault.index = account->index;
    text += ShowEvent(fault, terminal, prefix);
  }
  return text;
}

std::string ShowWarnings(const std::vector<std::string>& warnings, const Terminal& terminal) {
  std::string text;
  for (const std::string& warning : warnings) text += terminal.Wrap(warning, TextStyle::kYellow);
  return text;
}

/// Returns text such as "slurm job 42, run 2 (train) of ada, stopped".
std::string DescribeJob(const JobOverview& job) {
  std::string text = job.kind == JobKind::kPod ? "pod " : "job ";
  if (job.kind != JobKind::kPod && job.kind != JobKind::kManual)
    text.insert(0, fmt::format("{} ", EnumName(job.kind)));
  text += job.id;
  if (job.run > 1) text += fmt::format(", run {}", job.run);
  if (!job.name.empty()) text += fmt::format(" ({})", job.name);
  if (const std::string user = ShowUser(job); !user.empty()) text += " of " + user;
  return text + fmt::format(", {}", EnumName(job.state));
}

/// Returns a line such as "Account physics, partition gpu", or nothing if the job has no labels.
std::string ShowLabels(const JobLabels& labels, const Terminal& terminal) {
  std::vector<std::string> pieces;
  for (const auto& [name, value] : {std::pair("account", labels.account),
                                    {"partition", labels.partition},
                                    {"cluster", labels.cluster},
                                    {"workload", labels.workload}}) {
    if (!value.empty()) pieces.push_back(fmt::format("{} {}", name, value));
  }
  const std::string line = Join(pieces, ", ");
  return line.empty() ? "" : terminal.Wrap(Upper(line.substr(0, 1)) + line.substr(1));
}

}  // namespace

std::string ReportTitle(const Node& node, std::string_view what, const Terminal& terminal) {
  return ReportTitle(node.name, what, !node.simulation.empty(), terminal);
}

std::string ReportTitle(std::string_view subject, std::string_view what, bool simulated,
                        const Terminal& terminal) {
  return terminal.Wrap(fmt::format("{}  {}{}", subject, what, simulated ? "  SIMULATED" : ""),
                       TextStyle::kBold);
}

std::string ShowUser(const JobOverview& job) {
  return job.user.empty() && job.uid != kNoUid ? std::to_string(job.uid) : job.user;
}

std::string ShowSpan(const UsageSummary& summary) {
  return DescribeSpan(summary.start, summary.end, summary.seconds, FormatLocalTime);
}

std::string ShowSummary(const UsageSummary& summary, bool with_gpu_hours,
                        const Terminal& terminal) {
  TextTable table(DeviceColumns());
  for (const UsageAccount& account : summary.accounts) table.Add(RowOf(summary, account));
  std::string text = summary.accounts.empty() ? "" : table.Render(terminal);

  std::vector<std::string> totals;
  if (with_gpu_hours && !summary.accounts.empty())
    totals.push_back(fmt::format("{:.4f} GPU-hours", GpuHours(summary)));
  if (const auto energy = EnergyOf(summary)) totals.push_back(ShowEnergy(*energy));
  if (!totals.empty() || summary.fault_count > 0) {
    totals.push_back(ShowFaultTotal(summary));
    text += terminal.Wrap("In all: " + Join(totals, ", "));
  }
  for (const std::string& note : NotesOn(summary, FormatLocalTime))
    text += terminal.Wrap(note, TextStyle::kDim);
  if (std::ssize(summary.faults) < summary.fault_count) {
    text += terminal.Wrap(
        fmt::format("These are the worst {} of {} faults. `gpuward events` lists them all.",
                    summary.faults.size(), summary.fault_count));
  }
  return text + ShowFaults(summary, "", terminal);
}

std::string JobReport(const Node& node, const Job& job, const Terminal& terminal) {
  const JobOverview overview = OverviewOf(job, node.name);
  return ReportTitle(node, DescribeJob(overview), terminal) + terminal.Wrap(ShowSpan(job.summary)) +
         ShowLabels(overview.labels, terminal) + ShowSummary(job.summary, true, terminal) +
         ShowWarnings(WarningsAbout(job), terminal) +
         ShowConclusion(ConclusionOf(job.summary), terminal);
}

std::string FleetJobReport(const FleetJob& job, const Terminal& terminal) {
  const JobOverview& all = job.overview;
  std::vector<TableColumn> columns = DeviceColumns();
  columns.insert(columns.begin(), {"NODE"});
  TextTable table(std::move(columns));
  std::string faults;
  for (const auto& [node, part] : job.parts) {
    for (const UsageAccount& account : part.summary.accounts) {
      std::vector<TableCell> row = RowOf(part.summary, account);
      row.insert(row.begin(), {node});
      table.Add(std::move(row));
    }
    faults += ShowFaults(part.summary, node + "  ", terminal);
  }

  std::vector<std::string> totals{
      fmt::format("{} GPU{} on {} node{}", all.devices, all.devices == 1 ? "" : "s",
                  all.nodes.size(), all.nodes.size() == 1 ? "" : "s"),
      fmt::format("{:.4f} GPU-hours", all.gpu_hours)};
  if (all.idle_gpu_hours) totals.push_back(fmt::format("{:.4f} of them idle", *all.idle_gpu_hours));
  if (all.energy_joules) totals.push_back(ShowEnergy(*all.energy_joules));
  totals.push_back(ShowFaultTotal({.fault_count = all.fault_count}));
  std::string text =
      ReportTitle(FoldHostNames(all.nodes), DescribeJob(all), all.simulated, terminal) +
      terminal.Wrap(ShowSpan({all.start, all.end, all.Seconds()})) +
      ShowLabels(all.labels, terminal) + table.Render(terminal) +
      terminal.Wrap("In all: " + Join(totals, ", "));
  for (const std::string& note : NotesOn(job, FormatLocalTime))
    text += terminal.Wrap(note, TextStyle::kDim);
  return text + faults + ShowWarnings(WarningsAbout(job), terminal) +
         ShowConclusion(ConclusionOf(job.parts), terminal);
}

namespace {

std::string ShowEventOf(std::string_view subject, const Event& event, const Terminal& terminal,
                        std::string_view prefix) {
  const bool cleared = event.kind == EventKind::kCleared || event.kind == EventKind::kJobCleared;
  const Health severity = event.reason.severity;
  std::string_view what = severity == Health::kOk ? "notice" : EnumName(severity);
  if (cleared) what = "cleared";
  std::string line = fmt::format("{}{}  {}  {}  {}", prefix, FormatLocalTime(event.reason.since),
                                 subject, what, event.reason.message);
  if (event.process)
    line += fmt::format(" (PID {}{})", event.process->pid,
                        event.process->name.empty() ? "" : ", " + event.process->name);
  // Only a manual job's message leaves out the job's ID.
  if (event.job_uid && !event.job_id.empty()) line += fmt::format(" (job {})", event.job_id);
  if (cleared && !event.detail.empty()) line += "; " + event.detail;
  return terminal.Wrap(line,
                       cleared || severity == Health::kOk ? TextStyle::kNone : StyleOf(severity));
}

}  // namespace

std::string ShowEvent(const Event& event, const Terminal& terminal, std::string_view prefix) {
  return ShowEventOf(event.uuid.empty() ? "Node" : SubjectOf(event), event, terminal, prefix);
}

std::string ShowEvent(const Node& node, const Event& event, const Terminal& terminal) {
  return ShowEventOf(CurrentSubjectOf(event, node), event, terminal, "");
}

std::string DescribeIncomplete(std::string_view what, std::string_view store_error) {
  return fmt::format("this answer is incomplete, because the stored {} cannot be read: {}", what,
                     store_error);
}

std::string DescribeStoredAnswer(std::string_view node, WallTime as_of) {
  return fmt::format(
      "{} cannot be reached, so this answer is from the records that it had sent by {}", node,
      FormatLocalTime(as_of));
}

Result<ExitStatus> PrintQueryResult(const std::string& text, std::string_view what,
                                    const std::string& store_error) {
  TRY(Print(text));
  if (store_error.empty()) return ExitStatus::kDone;
  return Fail(DescribeIncomplete(what, store_error));
}

Result<ExitStatus> PrintChange(const std::string& text, const std::string& store_error) {
  TRY(Print(text));
  if (store_error.empty()) return ExitStatus::kDone;
  return Fail("the change was made, but will be lost when the agent stops: " + store_error);
}

}  // namespace gpuward::cli
