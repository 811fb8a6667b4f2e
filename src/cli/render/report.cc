#include "cli/render/report.h"

#include <algorithm>
#include <map>
#include <ranges>

#include "base/text/strings.h"
#include "base/time/timestamp.h"
#include "cli/render/diagnoses.h"
#include "cli/render/gpu_table.h"
#include "cli/render/table.h"
#include "cli/render/units.h"
#include "control/event_text.h"
#include "model/host_ranges.h"
#include "usage/meter.h"

namespace gpuward::cli {
namespace {

using enum Metric;

constexpr double kMinFullCoverage = 0.98;
constexpr std::size_t kMaxNotesOfFleetJob = 20;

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

/// History keeps only the UUID of a partition that has been deleted.
std::string PartitionName(const UsageAccount& account) {
  if (!account.gpu_instance) return account.partition_uuid;
  return ShortName(account.partition_uuid, *account.gpu_instance) + " " + account.profile;
}

std::string NameOf(const UsageAccount& account) {
  const std::string gpu = account.index ? fmt::format("GPU {}", *account.index) : account.gpu_uuid;
  return account.partition_uuid.empty() ? gpu : PartitionName(account) + " on " + gpu;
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
      account.partition_uuid.empty() ? ShortName(account.name) : " " + PartitionName(account);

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
          {usage.totals[UsageTotal::kThrottled].transform(ShowDuration).value_or("-")},
          {ShowCoverage(summary, account), TextStyle::kYellow}};
}

std::string SharingNote(const UsageAccount& account) {
  std::vector<std::string_view> ways;
  if (account.Has(SplitMethod::kUtilization)) ways.emplace_back("by the processes' utilization");
  if (account.Has(SplitMethod::kMemory)) ways.emplace_back("by the processes' memory");
  if (account.Has(SplitMethod::kEqual)) ways.emplace_back("in equal parts");
  return fmt::format(
      "{} was shared for {}. Its energy in that time is divided {}{}.", NameOf(account),
      ShowDuration(account.shared_seconds),
      ways.empty() ? "by the time that each user was on it" : Join(ways, ", or else "),
      account.by_process ? ", and memory and utilization exclude the other users" : "");
}

std::string_view Explanation(GapCause cause) {
  switch (cause) {
    case GapCause::kNoAgent:
      return "no agent was running";
    case GapCause::kPaused:
      return "measuring was paused";
    case GapCause::kDetached:
      return "the agent had closed the driver, for a detach or a change to a GPU";
    case GapCause::kNoReadings:
      break;
  }
  return "a GPU gave no readings";
}

std::string ShowFaultTotal(const UsageSummary& summary) {
  const std::int64_t count = summary.fault_count;
  if (count == 0) return summary.faults_unknown ? "faults unknown" : "no faults";
  return fmt::format("{}{} fault{}", summary.faults_unknown ? "at least " : "", count,
                     count == 1 ? "" : "s");
}

std::vector<std::string> NotesOn(const UsageSummary& summary) {
  std::vector<std::string> notes;
  for (const UsageAccount& account : summary.accounts) {
    if (!account.index && account.partition_uuid.empty()) {
      notes.push_back(
          fmt::format("The node no longer has {}{}.", account.gpu_uuid,
                      account.serial.empty() ? "" : ", with the serial " + account.serial));
    }
    if (account.shared_seconds > 0) notes.push_back(SharingNote(account));
    const UsageTotals& totals = account.usage.totals;
    if (totals[UsageTotal::kThrottled] > 0 && !IsIncludedInWholeGpu(summary, account)) {
      notes.push_back(fmt::format("{} was throttled for {} by power and for {} by heat.",
                                  NameOf(account),
                                  ShowDuration(totals[UsageTotal::kPowerThrottled].value_or(0)),
                                  ShowDuration(totals[UsageTotal::kThermalThrottled].value_or(0))));
    }
  }
  const auto any = [&](auto condition) { return std::ranges::any_of(summary.accounts, condition); };
  if (any([](const UsageAccount& a) { return a.usage.totals[UsageTotal::kStuck] > 0; }))
    notes.emplace_back("IDLE includes the time in which the job was stuck, whatever UTIL shows.");
  if (any([](const UsageAccount& a) { return a.Has(SplitMethod::kSize); }))
    notes.emplace_back(
        "A partition has no meter: its energy is its GPU's, divided by the partitions' sizes.");
  for (const Gap& gap : summary.gaps) {
    notes.push_back(fmt::format("There is a gap from {} to {}, because {}.",
                                FormatLocalTime(gap.start), FormatLocalTime(gap.end),
                                Explanation(gap.cause)));
  }
  if (any([&](const UsageAccount& a) { return Coverage(summary, a) < kMinFullCoverage; }))
    notes.emplace_back(
        "COVERED is the share of the time that has readings. The figures cover only that time, "
        "except that "
        "ENERGY includes what a GPU's counter recorded during a gap.");
  return notes;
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

std::string ShowLeftovers(const Job& job, const std::string& prefix, const Terminal& terminal) {
  std::string text;
  for (const Process& process : job.leftovers) {
    text += terminal.Wrap(
        fmt::format("{}Leftover: PID {}{} was still on its GPU after the job ended.", prefix,
                    process.pid, process.name.empty() ? "" : " (" + process.name + ")"),
        TextStyle::kYellow);
  }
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
  const std::string start = FormatLocalTime(summary.start);
  const std::string end = FormatLocalTime(summary.end);
  const std::size_t date = start.find(' ') + 1;
  return fmt::format("{} to {} ({})", start,
                     end.starts_with(start.substr(0, date)) ? end.substr(date) : end,
                     ShowDuration(summary.seconds));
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
  for (const std::string& note : NotesOn(summary)) text += terminal.Wrap(note, TextStyle::kDim);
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
         ShowLeftovers(job, "", terminal) + ShowConclusion(ConclusionOf(job.summary), terminal);
}

std::string FleetJobReport(const FleetJob& job, const Terminal& terminal) {
  const JobOverview& all = job.overview;
  std::vector<TableColumn> columns = DeviceColumns();
  columns.insert(columns.begin(), {"NODE"});
  TextTable table(std::move(columns));
  std::map<std::string, std::vector<std::string>> nodes_by_note;
  std::string faults;
  for (const auto& [node, part] : job.parts) {
    for (const UsageAccount& account : part.summary.accounts) {
      std::vector<TableCell> row = RowOf(part.summary, account);
      row.insert(row.begin(), {node});
      table.Add(std::move(row));
    }
    for (const std::string& note : NotesOn(part.summary)) nodes_by_note[note].push_back(node);
    faults += ShowFaults(part.summary, node + "  ", terminal) +
              ShowLeftovers(part, node + "  ", terminal);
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
  if (!job.incomplete_nodes.empty()) {
    text += terminal.Wrap(fmt::format("The job was running on {} when the server last heard from "
                                      "there. What it has done there since is missing.",
                                      FoldHostNames(job.incomplete_nodes)),
                          TextStyle::kYellow);
  }
  for (const auto& [note, nodes] : nodes_by_note | std::views::take(kMaxNotesOfFleetJob))
    text += terminal.Wrap(FoldHostNames(nodes) + ": " + note, TextStyle::kDim);
  if (nodes_by_note.size() > kMaxNotesOfFleetJob)
    text += terminal.Wrap(fmt::format("{} more notes are left out. --json has their figures.",
                                      nodes_by_note.size() - kMaxNotesOfFleetJob),
                          TextStyle::kDim);
  return text + faults + ShowConclusion(ConclusionOf(job.parts), terminal);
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

std::string DescribeIncompleteNodes(const std::vector<std::string>& nodes) {
  return fmt::format(
      "The latest records of {} are missing. A node sends none while it is down, while its disk is "
      "full, or if its agent is of an earlier release.",
      FoldHostNames(nodes));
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
