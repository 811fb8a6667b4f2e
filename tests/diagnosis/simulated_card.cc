#include "simulated_card.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <limits>

namespace gpuward::test {
namespace {

constexpr double kGibibyte = 1024.0 * 1024 * 1024;
constexpr double kSlowdownTemperature = 87;
/// The rest of a kernel's time is spent on memory, whose clock does not change.
constexpr double kClockBoundShare = 0.85;
constexpr float kMissing = std::numeric_limits<float>::quiet_NaN();

/// Power rises with about the square of the clock, so the cap lowers the clock by the square root.
double CappedClock(double power_demand) { return 1 / std::sqrt(std::max(1.0, power_demand)); }

bool IsHot(Impairment impairment, double temperature) {
  return impairment == Impairment::kHeat && temperature > kSlowdownTemperature - 4;
}

bool LowersClock(Impairment impairment, double temperature) {
  return IsHot(impairment, temperature) || impairment == Impairment::kPowerLimit ||
         impairment == Impairment::kLockedClocks;
}

float Ratio(double value) { return static_cast<float>(std::clamp(value, 0.0, 1.0)); }

/// NVML gives utilizations in whole percent.
float WholePercent(double value) { return Ratio(std::round(value * 100) / 100); }

}  // namespace

CardModel PickCardModel(SeededRandom& random) {
  static constexpr std::array<CardModel, 5> kModels{{
      {1980e6, 80 * kGibibyte, 115, 700, 600e9, 80e9, true, true},  // Like an H100 SXM.
      {1410e6, 80 * kGibibyte, 70, 400, 400e9, 40e9, true, true},   // Like an A100 SXM.
      {2520e6, 48 * kGibibyte, 80, 350, 0, 36e9, true, true},       // Like an L40S.
      {1530e6, 32 * kGibibyte, 55, 300, 200e9, 20e9, false, true},  // Like a V100 SXM.
      {1329e6, 16 * kGibibyte, 35, 250, 0, 18e9, false, false},     // An older PCIe card.
  }};
  return kModels[random.OneOf({0, 0, 0, 0, 0, 1, 1, 2, 3, 4})];
}

// Sound cards differ in the power that they need and in their cooling. At the power cap, their
// clocks therefore lie up to 8% apart.
SimulatedCard::SimulatedCard(const CardModel& model, SeededRandom& random)
    : model_(model),
      power_factor_(random.Jitter(0.08)),
      coolant_temperature_(random.Between(26, 35)),
      full_load_heating_(random.Between(36, 48)),
      temperature_(coolant_temperature_ + 5) {}

double SimulatedCard::ComputeClock(double power_demand, const RankCondition& condition) const {
  const double own = CappedClock(power_demand * power_factor_);
  if (!LowersClock(condition.impairment, temperature_)) return own;
  return std::min(own,
                  CappedClock(power_demand) / (1 + (condition.slowdown - 1) / kClockBoundShare));
}

double SimulatedCard::ComputeTime(double power_demand, const RankCondition& condition) const {
  return 1 - kClockBoundShare +
         kClockBoundShare * CappedClock(power_demand) / ComputeClock(power_demand, condition);
}

SimulatedReading SimulatedCard::Read(const GpuWork& work, const RankCondition& condition,
                                     SeededRandom& random) {
  using enum Impairment;
  const Impairment impairment = condition.impairment;
  const bool shared = impairment == kNeighbour;
  const bool hot = IsHot(impairment, temperature_);
  const double compute_clock = ComputeClock(work.power_demand, condition);

  // A spinning kernel draws little more than an idle card does. At low clocks the voltage stops
  // falling, and power follows the clock alone.
  const double idle = model_.idle_watts / model_.limit_watts;
  const double demand =
      work.power_demand * power_factor_ * compute_clock * std::max(compute_clock, 0.8);
  double power = idle + work.computing * std::max(0.03, demand - idle) + work.spinning * 0.04;
  if (shared) power = std::min(1.0, power + 0.7 * (1 - 1 / condition.slowdown));
  if (!work.has_process) power *= 0.65;
  power *= random.Jitter(0.03);

  double settled = coolant_temperature_ + full_load_heating_ * power;
  if (condition.cooling_failed && work.computing > 0) settled = kSlowdownTemperature + 6;
  temperature_ = std::min(temperature_ + (settled - temperature_) / 25, kSlowdownTemperature + 1);

  // The clock is read at one instant, and a capped card is at its full clock whenever it waits.
  const bool computes_now = random.Chance(work.computing);
  double clock = work.has_process ? 1 : 0.18;
  if (impairment == kLockedClocks)
    clock = std::min(clock, compute_clock);
  else if (hot)
    clock = compute_clock * random.Jitter(0.08);
  else if (computes_now && compute_clock < 1)
    clock = compute_clock * random.Jitter(0.035);
  clock = std::min(clock, 1.0);

  const double sm_active = work.sm_active * random.Jitter(0.04);
  const double memory_busy = work.memory_busy * random.Jitter(0.08);
  const double link_bytes = work.link_bytes * random.Jitter(0.1);
  // Polling and the driver's own queries keep PCIe from ever being silent.
  const double pcie_floor = random.Between(0.3e6, 2e6) + work.spinning * 8e6;
  const double pcie_bytes = pcie_floor + work.pcie_bytes * random.Jitter(0.4);
  const double temperature = temperature_ + random.Between(-0.7, 0.7);
  return {
      .utilization = WholePercent(work.computing + work.spinning),
      .sm_active = model_.reports_sm_activity && !shared ? Ratio(sm_active) : kMissing,
      .memory_busy =
          model_.reports_memory_activity && !shared ? WholePercent(memory_busy) : kMissing,
      .link_bytes_per_second =
          model_.link_bytes_per_second > 0 ? static_cast<float>(link_bytes) : kMissing,
      .pcie_bytes_per_second = static_cast<float>(pcie_bytes),
      .clock_hertz = static_cast<float>(clock * model_.max_clock_hertz),
      .power_watts = static_cast<float>(power * model_.limit_watts),
      .temperature = static_cast<float>(std::round(temperature)),
      .memory_bytes = static_cast<float>(work.memory_share * model_.memory_bytes),
      .power_throttled = computes_now && compute_clock < 1 && !hot && impairment != kLockedClocks,
      .thermal_throttled = hot,
      .link_degraded = impairment == kLink,
      .neighbour_active = shared,
      .has_process = work.has_process,
      .present = true,
  };
}

}  // namespace gpuward::test
