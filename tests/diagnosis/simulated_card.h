// How a card's clock, power and temperature follow from the work that it is given.
#pragma once

#include "seeded_random.h"
#include "simulated_jobs.h"

namespace gpuward::test {

/// Round figures for one model of card. A rate is what a collective reaches in both directions.
struct CardModel {
  double max_clock_hertz, memory_bytes, idle_watts, limit_watts;
  double link_bytes_per_second, pcie_bytes_per_second;
  bool reports_sm_activity, reports_memory_activity;
};

CardModel PickCardModel(SeededRandom& random);

/// What a rank asks of its GPU in one second.
struct GpuWork {
  /// The shares of the second in which it computes, and in which a kernel only waits or transfers.
  double computing = 0, spinning = 0;
  double sm_active = 0, memory_busy = 0;
  double link_bytes = 0, pcie_bytes = 0;
  /// The power that its kernels would draw at the full clock, as a share of the card's limit.
  double power_demand = 0;
  double memory_share = 0;
  bool has_process = true;
};

enum class Impairment { kNone, kHeat, kPowerLimit, kLockedClocks, kLink, kNeighbour, kSlowHost };

/// What holds a rank back in one second.
struct RankCondition {
  Impairment impairment = Impairment::kNone;
  /// How many times as long the rank's work takes.
  double slowdown = 1;
  /// A card heats up for a while before it lowers its clock.
  bool cooling_failed = false;
};

class SimulatedCard {
 public:
  SimulatedCard(const CardModel& model, SeededRandom& random);

  /// How many times as long this card computes as a sound and average one.
  double ComputeTime(double power_demand, const RankCondition& condition) const;
  /// Advances the card by one second.
  SimulatedReading Read(const GpuWork& work, const RankCondition& condition, SeededRandom& random);

 private:
  /// The clock while the card computes, as a share of its maximum.
  double ComputeClock(double power_demand, const RankCondition& condition) const;

  CardModel model_;
  double power_factor_;
  double coolant_temperature_;
  double full_load_heating_;
  double temperature_;
};

}  // namespace gpuward::test
