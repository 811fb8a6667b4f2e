// A plan says what a simulated job does and when. Playing it gives the readings.
#pragma once

#include <optional>
#include <vector>

#include "seeded_random.h"
#include "simulated_card.h"
#include "simulated_jobs.h"

namespace gpuward::test {

/// In a step, each rank waits for its host, computes, waits inside a collective for the slowest
/// rank, and exchanges data.
struct TrainingStep {
  double compute_seconds = 1;
  /// These two are shares of `compute_seconds`.
  double host_time = 0, exchange_time = 0;
  /// The readings while a rank computes.
  double sm_active = 0, memory_busy = 0, power_demand = 0;
  double memory_share = 0;
  /// What one rank's data loaders cost its host.
  double cpu_cores = 0, io_bytes = 0;
  double throttled_ratio = 0, io_wait_ratio = 0;
};

enum class Activity {
  kLaunch,
  kLoadData,
  kCompile,
  kTrain,
  kServe,
  kCheckpointAllRanks,
  kCheckpointRankZero,
  kEvaluateOnRankZero,
  kEvaluateOnCpus,
  kCollectiveHang,
  kKernelHang,
  kHostDeadlock,
};

struct Phase {
  Activity activity;
  int start, end;
  TrainingStep step;
};

/// A time in which one rank is held back.
struct Slowdown {
  Impairment impairment;
  int rank, start, end;
  double factor;
};

struct JobPlan {
  CardModel card{};
  int nodes = 1, gpus_per_node = 1, seconds = 0;
  /// The job's usual step.
  TrainingStep step;
  /// Each rank's share of a step's work, and of the job's usual memory.
  std::vector<double> loads, memory_factors;
  /// How much a rank's work varies from step to step.
  double load_spread = 0;
  /// The SM activity of a kernel that only waits.
  double spin_sm_active = 0;
  /// Whether a waiting rank spins in a kernel, as with NCCL, or sleeps on its host, as with Gloo.
  bool waits_on_gpu = true;
  bool has_parameter_server = false;
  bool has_host_readings = true;
  double limit_cores_per_gpu = 0;
  /// Where phases overlap, the later one in the list holds. The same goes for slowdowns.
  std::vector<Phase> phases;
  std::vector<Slowdown> slowdowns;
  /// The rank that never enters the collective in which the others hang.
  std::optional<int> absent_rank;

  int Ranks() const { return nodes * gpus_per_node; }
};

/// Fills in the job's GPUs and hosts.
void PlayJob(const JobPlan& plan, SeededRandom& random, SimulatedJob& job);

}  // namespace gpuward::test
