#include "probe/drm/device.h"

#include <algorithm>
#include <cmath>
#include <set>
#include <utility>

#include "base/system/file.h"
#include "model/basic_sensors.h"
#include "probe/drm/hwmon.h"
#include "probe/drm/kernel.h"
#include "probe/drm/pci.h"

namespace gpuward::probe::drm {
namespace {

using namespace std::chrono_literals;

// Reading amdgpu's sensors causes a few percent of utilization by itself.
constexpr double kIdleUtilization = 0.05;
// This is below the minimum age at which the agent considers a sample stale.
constexpr auto kMaxReusedSampleAge = 8s;

/// Suspending the GPU does not clear these faults.
constexpr std::array kPersistentFaults{Metric::kWedged, Metric::kMemoryHealth,
                                       Metric::kFailedLinks};

/// If some work may be invisible, a high clock also counts as a sign of work.
bool IsIdle(const Card& card, const ClientActivity& use, const Readings& readings) {
  const Reading& utilization = readings[Metric::kUtilization];
  // A card with failing sensors must keep being read. Otherwise it would soon be suspended, and
  // would then appear healthy.
  if (CountMissingBasicSensors(readings, Missing::kError) > 1 ||
      CountMissingBasicSensors(readings, Missing::kNotPermitted) > 0)
    return false;
  if (use.had_activity || utilization.value_or(0) >= kIdleUtilization ||
      readings.IsSet(Metric::kWedged))
    return false;
  if (utilization &&
      (card.driver == DriverInterface::kAmdgpu || use.coverage == ScanCoverage::kAll))
    return true;
  return readings[Metric::kCoreClock].value_or(0) <=
         readings[Metric::kMaxCoreClock].value_or(HUGE_VAL) / 2;
}

/// amdgpu has files only for the sensors that the card has, but reports them all as unsupported
/// when its power management has failed. So an unsupported sensor that has a file is an error.
void CheckSensorFiles(const Card& card, Readings& readings) {
  if (card.driver != DriverInterface::kAmdgpu ||
      CountMissingBasicSensors(readings, Missing::kNotSupported) == 0)
    return;
  const Hwmon hwmon(card.device, "amdgpu");
  for (const auto& [sensor, channel] : {std::pair(Metric::kTemperature, "temp1"),
                                        {Metric::kHotspotTemperature, "temp2"},
                                        {Metric::kCoreClock, "freq1"}}) {
    if (IsAbsent(readings[sensor], Missing::kNotSupported) &&
        Exists(hwmon.PathOf(channel, "input")))
      readings[sensor] = Absent(Missing::kError);
  }
}

}  // namespace

CardDevice::CardDevice(CardContext context)
    : card_(std::move(context.card)),
      identity_(std::move(context.identity)),
      sysroot_(context.sysroot),
      clients_(card_, context.sysroot, context.scanner) {}

std::expected<void, GpuFault> CardDevice::Read(const RoundPlan& round, Sample& sample) {
  const GpuFault gone{FaultKind::kLost, "the kernel no longer lists the card"};
  if (!card_.IsPresent(round.slowest >= ReadPace::kEvery5Seconds)) return std::unexpected(gone);
  const auto now = sample.read_at;
  if (round.slowest == ReadPace::kEveryMinute) Describe(round, sample);
  overdue_ = std::max(overdue_, round.slowest);

  const bool asleep = card_.IsAsleep();
  if (asleep) pause_.OnSleep();
  bool paused = !asleep && pause_.Continues(now);
  ClientActivity use = ReadProcesses(round, !asleep && !paused, sample);
  if (paused && use.had_activity) {
    pause_.Interrupt();
    paused = false;
  }

  awaits_second_sample_ = !asleep && !paused && use.engines == std::unexpected(Missing::kStale);

  if (paused && now - *read_at_ < kMaxReusedSampleAge) {
    sample.read_at = *read_at_;
    if (std::ranges::equal(use.processes, sample.processes, {}, &Process::pid, &Process::pid))
      return {};
  } else if (asleep || paused) {
    ShowSuspended(round, sample);
  } else {
    ReadAwake(round, use, sample);
    if (!card_.IsPresent(false)) return std::unexpected(gone);
    // The GPU may have been suspended just now, and recent kernels then refuse the reads.
    if (IsAbsent(sample.readings[Metric::kCoreClock], Missing::kError) && card_.IsAsleep())
      ShowSuspended(round, sample);
    if (pause_.IsDue(IsIdle(card_, use, sample.readings), now) &&
        pause_.Begin(card_.SleepDelay(), now))
      ReleaseGpu();
  }
  CountProcesses(round, std::move(use), sample);
  return {};
}

ClientActivity CardDevice::ReadProcesses(const RoundPlan& round, bool may_wake, Sample& sample) {
  const PartitionNodes partitions = FindPartitions(round, sample);
  if (!round.Enabled(Collector::kProcesses)) return {};
  ClientActivity use =
      clients_.Read(partitions, may_wake || card_.driver != DriverInterface::kXe, sample.read_at);
  AddProcesses(use, sample);
  return use;
}

void CardDevice::CountProcesses(const RoundPlan& round, ClientActivity use, Sample& sample) {
  sample.processes = std::move(use.processes);
  if (!round.Enabled(Collector::kProcesses)) return;
  Reading& count = sample.readings[Metric::kRunningProcesses];
  const auto partly_seen =
      use.coverage == ScanCoverage::kDenied || use.coverage == ScanCoverage::kNamespaced;
  if (use.coverage == ScanCoverage::kUnfinished) {
    count = Absent(Missing::kStale);
  } else if (partly_seen && sample.processes.empty()) {
    count = Absent(Missing::kNotPermitted);
  } else {
    std::set<std::uint32_t> pids;
    for (const Process& process : sample.processes) pids.insert(process.pid);
    count = static_cast<double>(pids.size());
  }
  SetNote(sample, {Metric::kRunningProcesses}, std::string(CoverageHint(use.coverage)));
  for (Partition& partition : sample.partitions) {
    const auto its_own =
        std::ranges::count(sample.processes, partition.uuid, &Process::partition_uuid);
    partition.readings[Metric::kRunningProcesses] = count ? static_cast<double>(its_own) : count;
  }
}

void CardDevice::Describe(const RoundPlan& round, Sample& sample) const {
  const std::string parent = LinkTarget(card_.device + "/physfn");
  SetAttribute(sample, "kernel_driver", std::string(EnumName(card_.driver)));
  SetAttribute(sample, "render_node",
               card_.render_minor ? fmt::format("renderD{}", *card_.render_minor) : "");
  SetAttribute(sample, "physical_function", parent.substr(parent.rfind('/') + 1));
  if (round.Enabled(Collector::kTopology)) ReadLocality(card_, sample.topology);
}

void CardDevice::ReadAwake(RoundPlan round, const ClientActivity& use, Sample& sample) {
  round.slowest = std::exchange(overdue_, ReadPace::kEveryRound);
  if (std::exchange(sample.suspended, false)) sample.readings = round.Blank();
  read_at_ = sample.read_at;
  ReadLink(card_, round, sample.readings);
  round.Read(sample.readings, Metric::kVirtualFunctions,
             [&] { return ReadNumber(card_.device + "/sriov_numvfs"); });
  ReadSensors(round, use, sample);
  CheckSensorFiles(card_, sample.readings);
}

void CardDevice::ShowSuspended(const RoundPlan& round, Sample& sample) {
  overdue_ = ReadPace::kEveryMinute;
  if (sample.suspended) return;
  ReleaseGpu();
  const Readings last = sample.readings;
  DropReadings(sample, Missing::kSuspended);
  sample.suspended = true;
  for (const MetricInfo& metric : Catalogue()) {
    Reading& reading = sample.readings[metric.id];
    // Until the GPU has been read, assume that it has every metric that its driver offers.
    const bool may_have = read_at_ ? !IsAbsent(reading, Missing::kNotSupported)
                                   : !metric.SourceIn(card_.driver).empty();
    if (may_have && round.Enabled(metric.collector)) reading = Absent(Missing::kSuspended);
  }
  for (const Metric fault : kPersistentFaults) {
    if (last.IsSet(fault)) sample.readings[fault] = last[fault];
  }
  // Suspending the GPU does not grant the permissions that the agent lacked either.
  if (CountMissingBasicSensors(last, Missing::kNotPermitted) == 0) return;
  for (const Metric sensor : kBasicSensors) sample.readings[sensor] = last[sensor];
}

void SetAttribute(Sample& sample, std::string_view key, std::string value) {
  std::vector<Attribute>& all = sample.attributes;
  std::erase_if(all, [&](const Attribute& attribute) { return attribute.key == key; });
  if (value.empty()) return;
  const auto place = std::ranges::lower_bound(all, key, {}, &Attribute::key);
  all.insert(place, {std::string(key), std::move(value)});
}

void SetNote(Sample& sample, std::vector<Metric> metrics, std::string text) {
  std::erase_if(sample.notes, [&](const MetricNote& note) { return note.metrics == metrics; });
  if (!text.empty()) sample.notes.push_back({std::move(metrics), std::move(text)});
}

std::string_view CoverageHint(ScanCoverage coverage) {
  if (coverage == ScanCoverage::kDenied)
    return "Other users' processes cannot be seen without CAP_SYS_PTRACE and "
           "CAP_DAC_READ_SEARCH.";
  if (coverage != ScanCoverage::kNamespaced) return {};
  return "Some processes cannot be seen without the host's PID namespace, or its /proc as "
         "--proc-root.";
}

}  // namespace gpuward::probe::drm
