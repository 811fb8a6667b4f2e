#include "usage/diagnosis/device_round.h"

#include <algorithm>

#include "usage/energy_shares.h"

namespace gpuward {
namespace {

constexpr double kMinNeighbourUtilization = 0.05;
/// A slow link holds nothing up while less than this flows.
constexpr double kMinTrafficOverSlowLink = 100e6;
/// The findings that mean that a GPU moves data more slowly than it should.
constexpr std::array<std::string_view, 7> kSlowLinkCodes{
    "pcie_degraded", "pcie_slow", "pcie_errors", "link_degraded",
    "link_failed",   "link_down", "fewer_links"};

void AddProcesses(DeviceRound& round, const DeviceInterval& device,
                  const Attribution& attribution) {
  bool neighbour_is_active = false;
  for (const Process& process : device.periods.back().processes) {
    if (attribution.share_of(process) > 0) {
      round.processes.push_back({.pid = process.pid,
                                 .memory_used_bytes = process.memory_used_bytes,
                                 .uid = process.uid,
                                 .started_at = process.started_at});
    } else {
      round.others_memory_bytes += process.memory_used_bytes.value_or(0);
      neighbour_is_active =
          neighbour_is_active || process.utilization_ratio >= kMinNeighbourUtilization;
    }
  }
  round.point.Set(Signal::kNeighbourActive, neighbour_is_active ? 1 : 0);
  const bool has_process = !round.processes.empty();
  if (has_process ||
      (device.CurrentReadings()[Metric::kRunningProcesses] && CountUnlistedProcesses(device) == 0))
    round.point.Set(Signal::kHasProcess, has_process ? 1 : 0);
}

void AddActivity(ActivityPoint& point, const DeviceInterval& device, const Interval& charged) {
  // Beside an idle neighbour, such as a display server, the device's activity is the job's.
  const Interval& own = point[Signal::kNeighbourActive] > 0 ? charged : device.interval;
  const auto value = [&](Metric metric) { return own[metric].value_or(NAN); };
  point.Set(Signal::kUtilization, value(Metric::kUtilization));
  point.Set(Signal::kSmActive, value(Metric::kSmActive));
  point.Set(Signal::kMemoryBusy, value(Metric::kMemoryBusy));
  point.Set(Signal::kLinkTraffic, value(Metric::kLinkTx) + value(Metric::kLinkRx));
  point.Set(Signal::kPcieTraffic, value(Metric::kPcieTx) + value(Metric::kPcieRx));
  double media = NAN;
  for (const Metric engine :
       {Metric::kEncoderUtilization, Metric::kDecoderUtilization, Metric::kMediaUtilization})
    media = std::fmax(media, device.CurrentReadings()[engine].value_or(NAN));
  point.Set(Signal::kMediaBusy, media);
}

void AddConditions(ActivityPoint& point, const Gpu& gpu) {
  const Readings& readings = gpu.sample.readings;
  point.Set(Signal::kClock, readings[Metric::kCoreClock].value_or(NAN));
  point.Set(Signal::kMaxClock, readings[Metric::kMaxCoreClock].value_or(NAN));
  point.Set(Signal::kPower, readings[Metric::kPower].value_or(NAN));
  point.Set(Signal::kTemperature, readings[Metric::kTemperature].value_or(NAN));
  const bool has_slow_link = std::fmax(point[Signal::kLinkTraffic], point[Signal::kPcieTraffic]) >=
                                 kMinTrafficOverSlowLink &&
                             std::ranges::any_of(kSlowLinkCodes, [&](std::string_view code) {
                               return HasReason(gpu, code);
                             });
  point.Set(Signal::kLinkDegraded, has_slow_link ? 1 : 0);
}

}  // namespace

DeviceRound RoundOf(const DeviceInterval& device, const Interval& charged,
                    const Attribution& attribution) {
  DeviceRound round{{.uuid = device.gpu->identity.uuid,
                     .index = device.gpu->index,
                     .partition_uuid = device.PartitionUuid()}};
  if (device.partition) round.gpu.gpu_instance = device.partition->gpu_instance;
  ActivityPoint& point = round.point;
  point.start = charged.start;
  point.end = charged.end;
  point.seconds = charged.Seconds();
  AddProcesses(round, device, attribution);
  AddActivity(point, device, charged);
  AddConditions(point, *device.gpu);
  const auto share = [&](UsageTotal total) {
    return charged.totals[total].value_or(NAN) / charged.Seconds();
  };
  point.Set(Signal::kPowerThrottled, share(UsageTotal::kPowerThrottled));
  point.Set(Signal::kThermalThrottled, share(UsageTotal::kThermalThrottled));
  // The holders of a shared device are each charged a share of the whole device's idle time.
  const bool has_other_holders = attribution.idle_share > 0 && attribution.idle_share < 1;
  point.Set(Signal::kCountedAsBusy, has_other_holders ? 0 : 1 - share(UsageTotal::kIdle));
  return round;
}

}  // namespace gpuward
