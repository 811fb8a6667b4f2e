#include "usage/diagnosis/job_analysis.h"

#include <algorithm>
#include <ranges>

#include "base/time/clock.h"
#include "usage/diagnosis/activity.h"
#include "usage/diagnosis/episodes.h"
#include "usage/energy_shares.h"

namespace gpuward {
namespace {

constexpr double kMinNeighbourUtilization = 0.05;
/// The findings that mean that a GPU moves data more slowly than it should.
constexpr std::array<std::string_view, 7> kSlowLinkCodes{
    "pcie_degraded", "pcie_slow", "pcie_errors", "link_degraded",
    "link_failed",   "link_down", "fewer_links"};

/// Fills in the signals that say who is on the device, and returns the job's own processes.
std::vector<Process> DescribeProcesses(const DeviceInterval& device, const Attribution& attribution,
                                       ActivityPoint& point) {
  std::vector<Process> own;
  bool neighbour_is_active = false;
  for (const Process& process : device.periods.back().processes) {
    if (attribution.share_of(process) > 0) {
      own.push_back({.pid = process.pid,
                     .memory_used_bytes = process.memory_used_bytes,
                     .uid = process.uid,
                     .started_at = process.started_at});
    } else if (process.utilization_ratio >= kMinNeighbourUtilization) {
      neighbour_is_active = true;
    }
  }
  point.Set(Signal::kNeighbourActive, neighbour_is_active ? 1 : 0);
  const bool all_are_listed =
      device.CurrentReadings()[Metric::kRunningProcesses] && CountUnlistedProcesses(device) == 0;
  if (!own.empty() || all_are_listed) point.Set(Signal::kHasProcess, own.empty() ? 0 : 1);
  return own;
}

ActivityPoint PointOf(const DeviceInterval& device, const Interval& charged) {
  ActivityPoint point;
  point.start = charged.start;
  point.end = charged.end;
  point.seconds = charged.Seconds();
  const Readings& of_gpu = device.gpu->sample.readings;
  const auto value = [&](Metric metric) { return charged[metric].value_or(NAN); };
  const auto share = [&](UsageTotal total) {
    return charged.totals[total].value_or(NAN) / charged.Seconds();
  };
  point.Set(Signal::kUtilization, value(Metric::kUtilization));
  point.Set(Signal::kSmActive, value(Metric::kSmActive));
  point.Set(Signal::kMemoryBusy, value(Metric::kMemoryBusy));
  point.Set(Signal::kLinkTraffic, value(Metric::kLinkTx) + value(Metric::kLinkRx));
  point.Set(Signal::kPcieTraffic, value(Metric::kPcieTx) + value(Metric::kPcieRx));
  point.Set(Signal::kClock, of_gpu[Metric::kCoreClock].value_or(NAN));
  point.Set(Signal::kMaxClock, of_gpu[Metric::kMaxCoreClock].value_or(NAN));
  point.Set(Signal::kPower, of_gpu[Metric::kPower].value_or(NAN));
  point.Set(Signal::kTemperature, of_gpu[Metric::kTemperature].value_or(NAN));
  point.Set(Signal::kPowerThrottled, share(UsageTotal::kPowerThrottled));
  point.Set(Signal::kThermalThrottled, share(UsageTotal::kThermalThrottled));
  point.Set(Signal::kCountedAsBusy, 1 - share(UsageTotal::kIdle));
  const bool has_slow_link = std::ranges::any_of(
      kSlowLinkCodes, [&](std::string_view code) { return HasReason(*device.gpu, code); });
  point.Set(Signal::kLinkDegraded, has_slow_link ? 1 : 0);
  return point;
}

auto FindAccount(auto& summary, const DeviceSeries& series) {
  const auto found = std::ranges::find_if(summary.accounts, [&](const UsageAccount& account) {
    return account.gpu_uuid == series.gpu.uuid && account.partition_uuid == series.partition_uuid;
  });
  return found == summary.accounts.end() ? nullptr : &*found;
}

std::vector<MissingEvidence> MissingFrom(const JobTotals& job) {
  const auto lacks = [&](Metric metric) {
    return std::ranges::any_of(job.devices, [&](const UsedDevice& device) {
      return device.is_held && ReportedUsage(*device.account)[metric].seconds == 0;
    });
  };
  std::vector<MissingEvidence> missing;
  if (lacks(Metric::kUtilization)) missing.push_back(MissingEvidence::kUtilization);
  if (lacks(Metric::kSmActive)) missing.push_back(MissingEvidence::kSmActivity);
  if (job.summary.cpu.seconds == 0) missing.push_back(MissingEvidence::kCpuUse);
  return missing;
}

}  // namespace

std::size_t JobAnalysis::PositionOf(const JobGpu& gpu, const std::string& partition_uuid) {
  const auto found = std::ranges::find_if(series_, [&](const DeviceSeries& series) {
    return series.gpu.uuid == gpu.uuid && series.partition_uuid == partition_uuid;
  });
  if (found != series_.end()) return found - series_.begin();
  series_.push_back({gpu, partition_uuid});
  facts_.emplace_back();
  return series_.size() - 1;
}

void JobAnalysis::Add(const DeviceInterval& device, const Interval& charged,
                      const Attribution& attribution, bool is_assigned) {
  if (device.gap || device.IsPartitioned() || charged.Seconds() <= 0) return;
  const JobGpu gpu{device.gpu->identity.uuid, device.gpu->index};
  ActivityPoint point = PointOf(device, charged);
  std::vector<Process> processes = DescribeProcesses(device, attribution, point);
  const bool is_known = std::ranges::any_of(series_, [&](const DeviceSeries& series) {
    return series.gpu.uuid == gpu.uuid && series.partition_uuid == device.PartitionUuid();
  });
  if (!is_known && !is_assigned && processes.empty()) return;
  // The holders of a shared device are each charged a share of the whole device's idle time.
  if (attribution.idle_share > 0 && attribution.idle_share < 1)
    point.Set(Signal::kCountedAsBusy, 0);
  Add(gpu, device.PartitionUuid(), point);

  DeviceFacts& facts = facts_[PositionOf(gpu, device.PartitionUuid())];
  facts.processes = std::move(processes);
  facts.use.is_held = true;
  if (const Reading& total = device.CurrentReadings()[Metric::kMemoryTotal])
    facts.use.memory_total_bytes = *total;
  const Readings& of_gpu = device.gpu->sample.readings;
  facts.use.power_limit_is_lowered = of_gpu[Metric::kPowerLimit].value_or(NAN) <
                                     of_gpu[Metric::kDefaultPowerLimit].value_or(NAN) - 1;
}

void JobAnalysis::Add(const JobGpu& gpu, const std::string& partition_uuid,
                      const ActivityPoint& readings) {
  const std::size_t position = PositionOf(gpu, partition_uuid);
  if (position == 0) unrecorded_seconds_ += readings.seconds;
  AddReadings(series_[position], readings, scales_);
}

void JobAnalysis::SetDevices(std::span<const std::string> uuids) {
  for (std::size_t i = 0; i < series_.size(); ++i) {
    facts_[i].is_given_up = std::ranges::none_of(uuids, [&](const std::string& uuid) {
      return uuid == series_[i].gpu.uuid || uuid == series_[i].partition_uuid;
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
  std::vector<Diagnosis> current =
      verdict ? *verdict : CompareGpus(std::array{Activity(summary.end)});
  if (auto input_bound = FindInputBound(series_, host_, scales_))
    current.push_back(*std::move(input_bound));
  JobDiagnoses& diagnoses = summary.diagnoses;
  if (const Diagnosis* stuck = FindOngoing(current, DiagnosisCode::kStuck))
    CountAsIdle(summary, stuck->start);
  UpdateEpisodes(diagnoses.found, std::move(current), summary.end, scales_);

  // After a restart of the agent, the earlier findings stand until there are readings again.
  if (series_.empty()) return;
  const JobTotals totals = TotalsOf(summary);
  std::erase_if(diagnoses.found, [](const Diagnosis& found) { return !IsEpisode(found.code); });
  for (const auto rule : {FindUnusedGpu, FindThrottled, FindMemoryGrowing, FindNearMemoryLimit}) {
    if (std::optional<Diagnosis> found = rule(totals)) diagnoses.found.push_back(*std::move(found));
  }
  // A job that something is holding back would need more once that has been mended.
  if (std::optional<Diagnosis> fit =
          diagnoses.found.empty() && !verdict ? FindSmallerProfile(totals) : std::nullopt)
    diagnoses.found.push_back(*std::move(fit));
  diagnoses.examined_seconds += std::exchange(unrecorded_seconds_, 0);
  diagnoses.required_seconds = Seconds(scales_.min_duration);
  diagnoses.missing = MissingFrom(totals);
}

}  // namespace gpuward
