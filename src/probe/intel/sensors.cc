#include "probe/intel/sensors.h"

#include <utility>

#include "base/time/clock.h"
#include "probe/drm/device.h"

namespace gpuward::probe::intel {
namespace {

// i915 labels nothing. xe measures the whole card, the package alone, or both.
constexpr auto kWidestFirst = NameList("", "card", "pkg");
constexpr UnitScale kWatts{.max = 2000};  // A higher value means that the counter jumped.
constexpr std::chrono::seconds kMaxEnergyUpdateGap{2};

}  // namespace

void Sensors::Read(const RoundPlan& round, Sample& sample) {
  if (round.slowest == ReadPace::kEveryMinute || !hwmon_.IsThere())
    hwmon_ = drm::Hwmon(card_.device, EnumName(card_.driver));
  Readings& readings = sample.readings;
  std::string core = hwmon_.Channel("temp", "pkg");
  if (core.empty()) core = hwmon_.Channel("temp", "");

  round.Read(readings, Metric::kTemperature, [&] { return hwmon_.Temperature(core); });
  round.Read(readings, Metric::kMemoryTemperature,
             [&] { return NonZero(hwmon_.Temperature(hwmon_.Channel("temp", "vram"))); });
  round.Read(readings, Metric::kSlowdownTemperature,
             [&] { return NonZero(hwmon_.Temperature(core, "crit")); });
  round.Read(readings, Metric::kShutdownTemperature,
             [&] { return NonZero(hwmon_.Temperature(core, "emergency")); });
  round.Read(readings, Metric::kPowerLimit, [&] { return PowerLimit(); });
  round.Read(readings, Metric::kFanRpm, [&] { return hwmon_.FastestFan(); });
  if (round.Enabled(Collector::kPower)) ReadEnergy(sample);
}

// xe reports 0 when a read fails, and always for a counter that the card lacks.
void Sensors::ReadEnergy(Sample& sample) {
  Reading energy = Absent(Missing::kNotSupported);
  for (const std::string_view label : kWidestFirst) {
    if (energy || energy_label_.value_or(std::string(label)) != label) continue;
    const Reading count =
        NonZero(hwmon_.Read(hwmon_.Channel("energy", label), "input", kMicro), Missing::kError);
    if (count) energy_label_ = label;
    energy = Either(energy, count);
  }
  sample.readings[Metric::kEnergy] = energy;
  drm::SetNote(sample, {Metric::kEnergy, Metric::kPower},
               energy_label_ == "pkg"
                   ? "This covers only the GPU's package, and not the rest of the card."
                   : "");

  // An awake GPU always draws power, so an unchanged counter is either not updated yet or stuck.
  const auto now = SinceBoot();
  if (energy && std::exchange(last_energy_, energy) == energy) {
    sample.readings[Metric::kPower] =
        Absent(now - rose_at_ < kMaxEnergyUpdateGap ? Missing::kStale : Missing::kError);
    return;
  }
  rose_at_ = now;
  const Reading watts = power_.Update(energy, now);
  sample.readings[Metric::kPower] = watts ? kWatts.Convert(*watts) : watts;
}

// `crit` cannot serve as a fallback, because it is twice the limit.
Reading Sensors::PowerLimit() const {
  Reading limit = Absent(Missing::kNotSupported);
  for (const std::string_view label : kWidestFirst) {
    for (const std::string_view attribute : {"max", "cap"}) {
      if (!limit)
        limit = Either(limit, hwmon_.PowerLimit(hwmon_.Channel("power", label), attribute));
    }
  }
  return limit;
}

}  // namespace gpuward::probe::intel
