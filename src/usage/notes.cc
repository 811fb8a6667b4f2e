#include "usage/notes.h"

#include <algorithm>
#include <map>
#include <ranges>

#include <fmt/core.h>

#include "base/text/strings.h"
#include "base/time/elapsed_text.h"
#include "model/host_ranges.h"
#include "model/model_name.h"
#include "usage/diagnosis/conclusion.h"
#include "usage/meter.h"

namespace gpuward {
namespace {

constexpr std::size_t kMaxNotesOfFleetJob = 20;

std::string NameOf(const UsageAccount& account) {
  const std::string gpu = account.index ? fmt::format("GPU {}", *account.index) : account.gpu_uuid;
  return account.partition_uuid.empty() ? gpu : PartitionName(account) + " on " + gpu;
}

std::string SharingNote(const UsageAccount& account) {
  std::vector<std::string_view> ways;
  if (account.Has(SplitMethod::kUtilization)) ways.emplace_back("by the processes' utilization");
  if (account.Has(SplitMethod::kMemory)) ways.emplace_back("by the processes' memory");
  if (account.Has(SplitMethod::kEqual)) ways.emplace_back("in equal parts");
  return fmt::format(
      "{} was shared for {}. Its energy in that time is divided {}{}.", NameOf(account),
      FormatElapsed(account.shared_seconds),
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

std::string DescribeUnused(const UsageRow& total) {
  std::string text = fmt::format("Not used: {} GPU-hours were free, and {} were out of service.",
                                 FormatHours(total.free_gpu_seconds / 3600),
                                 FormatHours(total.out_of_service_gpu_seconds / 3600));
  if (total.unobserved_gpu_seconds > 0)
    text += fmt::format(" No agent was watching for another {}.",
                        FormatHours(total.unobserved_gpu_seconds / 3600));
  return text;
}

bool HasRowWithoutUser(const UsageReport& report) {
  const std::vector<UsageKey>& by = report.query.by;
  const auto column = static_cast<std::size_t>(std::ranges::find(by, UsageKey::kUser) - by.begin());
  return column < by.size() &&
         std::ranges::any_of(
             report.rows, [&](const UsageRow& row) { return row.keys[column].empty(); });
}

}  // namespace

std::string DescribeSpan(WallTime start, WallTime end, double seconds, TimeFormatter format_time) {
  const std::string from = format_time(start);
  std::string to = format_time(end);
  // A date that stands apart from its time of day is not repeated.
  if (const std::size_t space = from.find(' ');
      space != std::string::npos && to.starts_with(from.substr(0, space + 1)))
    to.erase(0, space + 1);
  return fmt::format("{} to {} ({})", from, to, FormatElapsed(seconds));
}

std::string PartitionName(const UsageAccount& account) {
  if (!account.gpu_instance) return account.partition_uuid;
  return PartitionName(account.partition_uuid, *account.gpu_instance) + " " + account.profile;
}

std::vector<std::string> NotesOn(const UsageSummary& summary, TimeFormatter format_time) {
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
      notes.push_back(
          fmt::format("{} was throttled for {} by power and for {} by heat.", NameOf(account),
                      FormatElapsed(totals[UsageTotal::kPowerThrottled].value_or(0)),
                      FormatElapsed(totals[UsageTotal::kThermalThrottled].value_or(0))));
    }
  }
  const auto any = [&](auto condition) { return std::ranges::any_of(summary.accounts, condition); };
  if (any([](const UsageAccount& a) { return a.usage.totals[UsageTotal::kStuck] > 0; }))
    notes.emplace_back("IDLE includes the time in which the job was stuck, whatever UTIL shows.");
  if (any([](const UsageAccount& a) { return a.Has(SplitMethod::kSize); }))
    notes.emplace_back(
        "A partition has no meter: its energy is its GPU's, divided by the partitions' sizes.");
  for (const Gap& gap : summary.gaps) {
    notes.push_back(fmt::format("There is a gap from {} to {}, because {}.", format_time(gap.start),
                                format_time(gap.end), Explanation(gap.cause)));
  }
  if (any([&](const UsageAccount& a) { return Coverage(summary, a) < kMinFullCoverage; }))
    notes.emplace_back(
        "COVERED is the share of the time that has readings. The figures cover only that time, "
        "except that "
        "ENERGY includes what a GPU's counter recorded during a gap.");
  return notes;
}

std::vector<std::string> NotesOn(const FleetJob& job, TimeFormatter format_time) {
  std::map<std::string, std::vector<std::string>> nodes_by_note;
  for (const auto& [node, part] : job.parts) {
    for (const std::string& note : NotesOn(part.summary, format_time))
      nodes_by_note[note].push_back(node);
  }
  std::vector<std::string> notes;
  for (const auto& [note, nodes] : nodes_by_note | std::views::take(kMaxNotesOfFleetJob))
    notes.push_back(FoldHostNames(nodes) + ": " + note);
  if (nodes_by_note.size() > kMaxNotesOfFleetJob) {
    notes.push_back(fmt::format("{} more notes are left out. --json has their figures.",
                                nodes_by_note.size() - kMaxNotesOfFleetJob));
  }
  return notes;
}

std::vector<std::string> WarningsAbout(const Job& job) {
  std::vector<std::string> warnings;
  warnings.reserve(job.leftovers.size());
  for (const Process& process : job.leftovers) {
    warnings.push_back(fmt::format("Leftover: PID {}{} was still on its GPU after the job ended.",
                                   process.pid,
                                   process.name.empty() ? "" : " (" + process.name + ")"));
  }
  return warnings;
}

std::vector<std::string> WarningsAbout(const FleetJob& job) {
  std::vector<std::string> warnings;
  if (!job.incomplete_nodes.empty()) {
    warnings.push_back(
        fmt::format("The job was running on {} when the server last heard from "
                    "there. What it has done there since is missing.",
                    FoldHostNames(job.incomplete_nodes)));
  }
  for (const auto& [node, part] : job.parts) {
    for (const std::string& warning : WarningsAbout(part))
      warnings.push_back(fmt::format("{}  {}", node, warning));
  }
  return warnings;
}

std::string DescribeDiagnosis(const Diagnosis& diagnosis, TimeFormatter format_time) {
  const double seconds = std::chrono::duration<double>(diagnosis.end - diagnosis.start).count();
  const std::string when =
      diagnosis.ongoing
          ? fmt::format("since {} ({})", format_time(diagnosis.start), FormatElapsed(seconds))
          : "from " + DescribeSpan(diagnosis.start, diagnosis.end, seconds, format_time);
  const std::string forecast = diagnosis.runs_out_at ? ", and at this rate it would run out at " +
                                                           format_time(*diagnosis.runs_out_at)
                                                     : "";
  return fmt::format("{} {}: {}{}; {}.", TitleOf(diagnosis.code), when, diagnosis.evidence,
                     forecast, diagnosis.advice);
}

std::string DescribeIncompleteNodes(const std::vector<std::string>& nodes) {
  return fmt::format(
      "The latest records of {} are missing. A node sends none while it is down, while its disk is "
      "full, or if its agent is of an earlier release.",
      FoldHostNames(nodes));
}

std::vector<std::string> RemarksOnRows(const UsageReport& report) {
  std::vector<std::string> remarks;
  const UsageRow& total = report.total;
  if (total.free_gpu_seconds + total.out_of_service_gpu_seconds + total.unobserved_gpu_seconds > 0)
    remarks.push_back(DescribeUnused(total));
  if (HasRowWithoutUser(report)) {
    remarks.emplace_back(
        "The user - stands for pods, for processes that an agent cannot see, and for nodes that "
        "send no user names.");
  }
  return remarks;
}

std::vector<std::string> NotesOn(const UsageReport& report) {
  std::vector<std::string> notes;
  if (report.first_recorded_day > report.query.first_day)
    notes.push_back(fmt::format("There are no records from before {}.",
                                FormatDay(report.first_recorded_day.value_or(0))));
  if (!report.incomplete_nodes.empty())
    notes.push_back(DescribeIncompleteNodes(report.incomplete_nodes));
  const UsageAmounts& used = report.total.used;
  if (const double unknown = used.covered_seconds - used.utilization_known_seconds;
      unknown > used.gpu_seconds / 100) {
    notes.push_back(
        fmt::format("The utilization of {} GPU-hours is unknown, and they do not count as idle.",
                    FormatHours(unknown / 3600)));
  }
  if (report.only_own)
    notes.emplace_back("This node's privacy setting lets you see only your own use.");
  if (report.has_prices && !report.total.cost)
    notes.emplace_back("A cost is missing because a model has no price. `--by model` shows which.");
  return notes;
}

}  // namespace gpuward
