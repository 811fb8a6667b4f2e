#include "probe/amd/sensors.h"

#include <algorithm>
#include <cmath>

#include "base/text/strings.h"
#include "probe/amd/ras.h"
#include "probe/drm/kernel.h"

namespace gpuward::probe::amd {
namespace {

constexpr std::array kCollectorsOfTable{
    Collector::kUtilization, Collector::kTemperature, Collector::kPower, Collector::kClocks,
    Collector::kThrottle,    Collector::kPcie,        Collector::kLinks};

/// Reads a file of levels such as "1: 456Mhz *". Returns the highest level, or with `marked` the
/// level in use.
Reading ClockLevel(const std::string& path, bool marked) {
  const drm::SystemResult<std::string> text = drm::ReadText(path);
  if (!text) return drm::AbsentFor(text.error());
  const std::string lower = Lower(*text);
  std::vector<Reading> levels;
  for (const std::string_view line : Split(lower, '\n')) {
    const std::string_view level = line.substr(line.find(':') + 1);
    const auto megahertz = ParseUnsigned(level.substr(0, level.find("mhz")));
    if (megahertz && (!marked || level.contains('*')))
      levels.push_back(kMega.Convert(static_cast<double>(*megahertz)));
  }
  return NonZero(Combine(Combination::kMax, levels));
}

bool HasMi300Layout(const GpuMetrics& table) { return table.format == 1 && table.revision >= 4; }

/// The energy counter's unit is documented for MI300. MI200 uses the same unit, but Radeons do not.
bool CountsEnergy(const drm::Card& card, const GpuMetrics& table) {
  constexpr auto kMi200 = NameList("1002:7408", "1002:740c", "1002:740f", "1002:7410");
  return HasMi300Layout(table) || std::ranges::count(kMi200, card.pci_id) > 0;
}

}  // namespace

GpuMetrics Sensors::Read(const RoundPlan& round, std::chrono::nanoseconds now, Readings& readings) {
  if (round.slowest == ReadPace::kEveryMinute || !hwmon_.IsThere())
    hwmon_ = drm::Hwmon(card_.device, "amdgpu");
  GpuMetrics table = ReadTable(round);
  const auto read = [&](Metric metric, auto from_sysfs) {
    round.Read(readings, metric, [&] {
      const Reading& from_table = table.readings[metric];
      return from_table && HasMi300Layout(table) ? from_table : Either(from_sysfs(), from_table);
    });
  };
  const auto channel = [&](std::string_view type, std::string_view label, bool first = false) {
    const std::string labelled = hwmon_.Channel(type, label);
    return labelled.empty() && first ? hwmon_.Channel(type, "") : labelled;
  };
  const std::string edge = channel("temp", "edge", true);

  read(Metric::kUtilization, [&] { return Number("gpu_busy_percent", kPercent); });
  read(Metric::kMemoryBusy, [&] { return Number("mem_busy_percent", kPercent); });
  read(Metric::kMediaUtilization, [&] { return Number("vcn_busy_percent", kPercent); });
  read(Metric::kTemperature, [&] { return hwmon_.Temperature(edge); });
  read(Metric::kHotspotTemperature,
       [&] { return hwmon_.Temperature(channel("temp", "junction")); });
  read(Metric::kMemoryTemperature,
       [&] { return NonZero(hwmon_.Temperature(channel("temp", "mem"))); });
  read(Metric::kSlowdownTemperature, [&] { return NonZero(hwmon_.Temperature(edge, "crit")); });
  read(Metric::kShutdownTemperature,
       [&] { return NonZero(hwmon_.Temperature(edge, "emergency")); });
  read(Metric::kInstantPower, [&] { return hwmon_.Read("power1", "input", drm::kMicrowatts); });
  read(Metric::kPower, [&] {
    return Either(hwmon_.Read("power1", "average", drm::kMicrowatts),
                  readings[Metric::kInstantPower]);
  });
  read(Metric::kPowerLimit, [&] { return hwmon_.PowerLimit("power1", "cap"); });
  read(Metric::kCoreClock,
       [&] { return hwmon_.Read(channel("freq", "sclk", true), "input", drm::kHertz); });
  read(Metric::kMemoryClock,
       [&] { return hwmon_.Read(channel("freq", "mclk"), "input", drm::kHertz); });
  read(Metric::kMaxCoreClock, [&] { return ClockLevel(card_.device + "/pp_dpm_sclk", false); });
  read(Metric::kMaxMemoryClock, [&] { return ClockLevel(card_.device + "/pp_dpm_mclk", false); });
  read(Metric::kFanSpeed, [&] { return hwmon_.Read("pwm1", "", {1, 255, 1}); });
  read(Metric::kFanRpm, [&] { return hwmon_.FastestFan(); });
  if (IsAbsent(readings[Metric::kMemoryClock], Missing::kNotSupported)) {
    readings[Metric::kMemoryClock] = ClockLevel(card_.device + "/pp_dpm_mclk", true);
  }
  ReadMemory(round, readings);
  ReadFromTable(round, table, now, readings);
  if (round.Due(Collector::kEcc, ReadPace::kEvery5Seconds))
    ReadRas(card_.device + "/ras", readings);
  return table;
}

GpuMetrics Sensors::ReadTable(const RoundPlan& round) const {
  if (std::ranges::none_of(kCollectorsOfTable, [&](Collector c) { return round.Enabled(c); }))
    return {};
  const drm::SystemResult<std::string> bytes = drm::Poll(card_.device + "/gpu_metrics");
  if (bytes) return ParseGpuMetrics(*bytes).value_or(GpuMetrics());
  const Reading unread = drm::AbsentFor(bytes.error());
  return {.readings = Readings(unread.error()),
          .link_read_bytes = unread,
          .link_written_bytes = unread};
}

Reading Sensors::Number(std::string_view file, UnitScale unit) const {
  return drm::ReadNumber(fmt::format("{}/{}", card_.device, file), unit);
}

Reading Sensors::MemoryUsed(const Reading& total) const {
  return Number("mem_info_vram_used", {.max = total.value_or(0x1p50)});
}

void Sensors::ReadMemory(const RoundPlan& round, Readings& readings) const {
  if (!round.Enabled(Collector::kMemory)) return;
  Reading& total = readings[Metric::kMemoryTotal];
  if (!total || round.slowest >= ReadPace::kEvery5Seconds)
    total = NonZero(Number("mem_info_vram_total"));
  const Reading used = readings[Metric::kMemoryUsed] = MemoryUsed(total);
  readings[Metric::kMemoryFree] = Difference(total, used);
  readings[Metric::kHostMemoryUsed] = Number("mem_info_gtt_used");
}

void Sensors::ReadFromTable(const RoundPlan& round, const GpuMetrics& table,
                            std::chrono::nanoseconds now, Readings& readings) {
  round.Read(readings, Metric::kEnergy, [&] {
    const Reading& energy = table.readings[Metric::kEnergy];
    return !energy || CountsEnergy(card_, table) ? energy : Absent(Missing::kNotSupported);
  });
  round.Read(readings, Metric::kPcieReplays, [&] {
    const Reading& from_table = table.readings[Metric::kPcieReplays];
    return from_table ? from_table : Either(from_table, Number("pcie_replay_count"));
  });
  round.Read(readings, Metric::kPcieReplayRollovers,
             [&] { return table.readings[Metric::kPcieReplayRollovers]; });
  round.Read(readings, Metric::kLinkTx,
             [&] { return rates_[Metric::kLinkTx].Update(table.link_written_bytes, now); });
  round.Read(readings, Metric::kLinkRx,
             [&] { return rates_[Metric::kLinkRx].Update(table.link_read_bytes, now); });
  for (const Metric metric : {Metric::kThrottlePowerCap, Metric::kThrottleCurrentLimit,
                              Metric::kThrottleThermal, Metric::kThrottleHardwareThermal}) {
    round.Read(readings, metric, [&] {
      const Reading rise =
          rates_.try_emplace(metric, 1e6).first->second.Update(table.throttle_counts[metric], now);
      return Either(table.readings[metric], rise ? std::min(std::ceil(*rise), 1.0) : rise);
    });
  }
}

}  // namespace gpuward::probe::amd
