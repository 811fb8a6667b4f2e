#include "usage/diagnosis/job_analysis.h"

#include <algorithm>
#include <ranges>

#include "base/time/clock.h"
#include "usage/diagnosis/activity.h"
#include "usage/diagnosis/device_round.h"
#include "usage/diagnosis/episodes.h"

namespace gpuward {
namespace {

/// Lets a series go on with a stall that an earlier agent had diagnosed. The job's highest readings
/// stand in for the work that came before it.
void ResumeStall(DeviceSeries& series, const Usage& usage, WallTime since) {
  series.stalled_since = since;
  series.was_steady_before_stall = true;
  series.all_work.seconds = usage.seconds;
  for (const auto& [signal, metric] : {std::pair(Signal::kSmActive, Metric::kSmActive),
                                       {Signal::kMemoryBusy, Metric::kMemoryBusy},
                                       {Signal::kPower, Metric::kPower},
                                       {Signal::kPcieTraffic, Metric::kPcieRx}}) {
    if (usage[metric].seconds > 0) series.all_work.Set(signal, usage[metric].max);
  }
}

auto FindAccount(auto& summary, const DeviceSeries& series) {
  const auto found = std::ranges::find_if(summary.accounts, [&](const UsageAccount& account) {
    return account.gpu_uuid == series.gpu.uuid &&
           account.partition_uuid == series.gpu.partition_uuid;
  });
  return found == summary.accounts.end() ? nullptr : &*found;
}

std::vector<MissingEvidence> MissingFrom(const JobTotals& job) {
  const auto lacks = [&](Metric metric) {
    return std::ranges::any_of(job.devices, [&](const UsedDevice& device) {
      return ReportedUsage(*device.account)[metric].seconds == 0;
    });
  };
  std::vector<MissingEvidence> missing;
  if (lacks(Metric::kUtilization)) missing.push_back(MissingEvidence::kUtilization);
  if (lacks(Metric::kSmActive)) missing.push_back(MissingEvidence::kSmActivity);
  if (job.summary.cpu.seconds == 0) missing.push_back(MissingEvidence::kCpuUse);
  return missing;
}

}  // namespace

void JobAnalysis::Resume(const UsageSummary& stored) {
  if (FindOngoing(stored.diagnoses.found, DiagnosisCode::kStuck)) stuck_before_restart_ = stored;
}

std::size_t JobAnalysis::PositionOf(const JobGpu& gpu) const {
  const auto found = std::ranges::find_if(series_, [&](const DeviceSeries& series) {
    return series.gpu.uuid == gpu.uuid && series.gpu.partition_uuid == gpu.partition_uuid;
  });
  return found - series_.begin();
}

void JobAnalysis::Add(const DeviceInterval& device, const Interval& charged,
                      const Attribution& attribution, DeviceTie tie) {
  if (device.gap || device.IsPartitioned() || charged.Seconds() <= 0) return;
  DeviceRound round = RoundOf(device, charged, attribution);
  const std::size_t position = PositionOf(round.gpu);
  if (position == series_.size() && tie != DeviceTie::kAssigned && round.processes.empty()) return;
  Add(round.gpu, round.point);

  UsedDevice& use = facts_[position].use;
  use.may_be_unused = tie != DeviceTie::kWholeDevice && series_[position].all_work.seconds == 0;
  if (const Reading& total = device.CurrentReadings()[Metric::kMemoryTotal])
    use.memory_total_bytes = *total;
  if (!round.processes.empty()) {
    use.others_memory_bytes = round.others_memory_bytes;
    use.peak_memory_bytes = std::fmax(use.peak_memory_bytes, device.interval.memory_peak);
  }
  const Readings& of_gpu = device.gpu->sample.readings;
  use.power_limit_watts = of_gpu[Metric::kPowerLimit].value_or(NAN);
  use.power_limit_is_lowered =
      use.power_limit_watts < of_gpu[Metric::kDefaultPowerLimit].value_or(NAN) - 1;
  facts_[position].processes = std::move(round.processes);
}

void JobAnalysis::Add(const JobGpu& gpu, const ActivityPoint& readings) {
  const std::size_t position = PositionOf(gpu);
  if (position == series_.size()) {
    DeviceSeries& series = series_.emplace_back(gpu);
    facts_.emplace_back();
    const Diagnosis* stuck =
        FindOngoing(stuck_before_restart_.diagnoses.found, DiagnosisCode::kStuck);
    const UsageAccount* account = FindAccount(stuck_before_restart_, series);
    if (stuck && account) ResumeStall(series, account->usage, stuck->start);
  }
  if (position == 0) unrecorded_seconds_ += readings.seconds;
  AddReadings(series_[position], readings, scales_);
}

void JobAnalysis::SetDevices(std::span<const std::string> uuids) {
  for (std::size_t i = 0; i < series_.size(); ++i) {
    facts_[i].is_given_up = std::ranges::none_of(uuids, [&](const std::string& uuid) {
      return uuid == series_[i].gpu.uuid || uuid == series_[i].gpu.partition_uuid;
    });
    if (facts_[i].is_given_up) facts_[i].processes.clear();
  }
}

void JobAnalysis::AddLoad(UsageSummary& summary, const ProcessLoad& load, WallTime now) {
  host_.push_back({now, load});
  std::erase_if(host_, [&](const HostPoint& point) {
    return point.end > now || point.end < now - scales_.Retention();
  });
  const auto spinning = std::ranges::count_if(series_, [](const DeviceSeries& series) {
    return !series.points.empty() && series.points.back().state == WorkState::kSpinning;
  });
  host_progress_at_ =
      ShowsProgress(load, static_cast<int>(spinning)) ? now : std::min(host_progress_at_, now);

  CpuUsage& cpu = summary.cpu;
  const auto add = [&](std::optional<double>& seconds, double ratio) {
    if (!std::isnan(ratio)) seconds = seconds.value_or(0) + ratio * load.seconds;
  };
  cpu.seconds += load.seconds;
  cpu.cpu_seconds += load.cpu_cores * load.seconds;
  if (!std::isnan(load.limit_cores)) cpu.limit_cores = load.limit_cores;
  add(cpu.throttled_seconds, load.throttled_ratio);
  add(cpu.io_wait_seconds, load.io_wait_ratio);
}

std::map<std::uint32_t, std::chrono::nanoseconds> JobAnalysis::Processes() const {
  std::map<std::uint32_t, std::chrono::nanoseconds> all;
  for (const DeviceFacts& facts : facts_) {
    for (const Process& process : facts.processes) {
      // The PID of a process that the agent could not find may be another process's here.
      if (process.uid) all[process.pid] = process.started_at;
    }
  }
  return all;
}

void JobAnalysis::SetRanks(const std::map<std::uint32_t, int>& ranks) {
  // A rank often leaves a small context on the first GPU, so the largest process names a device.
  for (std::size_t i = 0; i < series_.size(); ++i) {
    const std::vector<Process>& processes = facts_[i].processes;
    if (processes.empty()) continue;
    const auto rank =
        ranks.find(std::ranges::max_element(processes, {}, &Process::memory_used_bytes)->pid);
    series_[i].gpu.rank = rank == ranks.end() ? std::nullopt : std::optional(rank->second);
  }
  // Processes that a rank has forked inherit its number, which then tells no GPU from another.
  const auto rank_of = [](const DeviceSeries& series) { return series.gpu.rank; };
  const bool is_ambiguous = std::ranges::any_of(series_, [&](const DeviceSeries& series) {
    return series.gpu.rank && std::ranges::count(series_, series.gpu.rank, rank_of) > 1;
  });
  if (!is_ambiguous) return;
  for (DeviceSeries& series : series_) series.gpu.rank.reset();
}

JobActivity JobAnalysis::Activity(WallTime now) const {
  JobActivity activity{
      .time = now, .min_duration = scales_.min_duration, .host_progress_at = host_progress_at_};
  activity.gpus.reserve(series_.size());
  for (std::size_t i = 0; i < series_.size(); ++i) {
    const DeviceSeries& series = series_[i];
    activity.gpus.push_back(facts_[i].is_given_up ? GpuActivity{series.gpu, WorkState::kUnused,
                                                                GpuStall{series.all_work.end}}
                                                  : ActivityOf(series, now, scales_));
  }
  return activity;
}

JobTotals JobAnalysis::TotalsOf(const UsageSummary& summary) const {
  JobTotals totals{summary, {}, scales_};
  for (std::size_t i = 0; i < series_.size(); ++i) {
    UsedDevice device = facts_[i].use;
    device.gpu = series_[i].gpu;
    device.account = FindAccount(summary, series_[i]);
    if (device.account) totals.devices.push_back(std::move(device));
  }
  return totals;
}

void JobAnalysis::CountAsIdle(UsageSummary& summary, WallTime since) {
  for (std::size_t i = 0; i < series_.size(); ++i) {
    UsageAccount* account = FindAccount(summary, series_[i]);
    if (account == nullptr) continue;
    WallTime& until = facts_[i].counted_as_idle_until;
    for (const ActivityPoint& point : series_[i].points) {
      const bool is_stalled =
          point.state == WorkState::kSpinning || point.state == WorkState::kStopped;
      if (!is_stalled || point.end <= std::max(since, until)) continue;
      account->usage.totals.Add(UsageTotal::kStuck, point.seconds);
      account->usage.totals.Add(UsageTotal::kIdle,
                                std::fmax(point[Signal::kCountedAsBusy], 0) * point.seconds);
      until = point.end;
    }
  }
}

void JobAnalysis::Evaluate(UsageSummary& summary,
                           const std::optional<std::vector<Diagnosis>>& verdict) {
  // After a restart of the agent, the stored diagnoses stand until there are readings again.
  if (series_.empty()) return;
  if (series_.front().points.empty() && !stuck_before_restart_.accounts.empty()) return;
  stuck_before_restart_ = {};
  std::vector<Diagnosis> current =
      verdict ? *verdict : CompareGpus(std::array{Activity(summary.end)});
  if (auto input_bound = FindInputBound(series_, host_, scales_))
    current.push_back(*std::move(input_bound));
  JobDiagnoses& diagnoses = summary.diagnoses;
  if (const Diagnosis* stuck = FindOngoing(current, DiagnosisCode::kStuck))
    CountAsIdle(summary, stuck->start);
  UpdateEpisodes(diagnoses.found, std::move(current), summary.end, scales_);

  const JobTotals totals = TotalsOf(summary);
  std::erase_if(diagnoses.found, [](const Diagnosis& found) { return !IsEpisode(found.code); });
  for (const auto rule : {FindUnusedGpu, FindThrottled, FindMemoryGrowing, FindNearMemoryLimit}) {
    if (std::optional<Diagnosis> found = rule(totals)) diagnoses.found.push_back(*std::move(found));
  }
  // A job that has another diagnosis may need more of its GPU once that problem is solved.
  if (std::optional<Diagnosis> fit =
          diagnoses.found.empty() && !verdict ? FindSmallerProfile(totals) : std::nullopt)
    diagnoses.found.push_back(*std::move(fit));
  diagnoses.examined_seconds += std::exchange(unrecorded_seconds_, 0);
  diagnoses.required_seconds = Seconds(scales_.min_duration);
  diagnoses.missing = MissingFrom(totals);
}

}  // namespace gpuward
