#include "simulated_jobs.h"

#include <algorithm>
#include <array>
#include <cstddef>
#include <string_view>
#include <utility>

#include "job_plan.h"
#include "seeded_random.h"
#include "simulated_card.h"

namespace gpuward::test {
namespace {

using enum Activity;
using enum Impairment;

constexpr int kShortestFault = 360;
constexpr int kMostGpus = 32;

/// A job in the making. It starts as plain data-parallel training, which each kind then changes.
struct Draft {
  SeededRandom random;
  JobPlan plan = {};
  SimulatedJob job = {};
  int training_start = 0;

  void Add(Activity activity, int start, int end) {
    plan.phases.push_back({activity, start, end, plan.step});
  }
};

TrainingStep PickStep(int ranks, SeededRandom& random) {
  return {
      .compute_seconds = random.Chance(0.6) ? random.Between(0.1, 0.9) : random.MostlyLow(1, 12),
      .host_time = random.MostlyLow(0.003, 0.08),
      .exchange_time = ranks > 1 ? random.MostlyLow(0.03, 0.25) : 0,
      .sm_active = random.Between(0.55, 0.95),
      .memory_busy = random.Between(0.25, 0.7),
      .power_demand = random.Between(0.7, 1.35),
      .memory_share = random.Between(0.35, 0.92),
      .cpu_cores = random.MostlyLow(1.1, 4),
      .io_bytes = random.Chance(0.5) ? random.Between(20e3, 500e3) : random.MostlyLow(2e6, 120e6),
      .io_wait_ratio = random.MostlyLow(0, 0.02),
  };
}

void PlanTraining(Draft& draft, int least_gpus, int most_gpus) {
  JobPlan& plan = draft.plan;
  SeededRandom& random = draft.random;
  plan.card = PickCardModel(random);
  do {
    plan.nodes = random.OneOf({1, 1, 1, 1, 2, 2, 3, 4, 4});
    plan.gpus_per_node =
        plan.nodes == 1 ? random.OneOf({1, 1, 2, 4, 4, 8, 8}) : random.OneOf({1, 2, 4, 4, 8, 8, 8});
  } while (plan.Ranks() < least_gpus || plan.Ranks() > most_gpus);
  plan.seconds = random.Integer(900, 1800);
  plan.step = PickStep(plan.Ranks(), random);
  for (int rank = 0; rank < plan.Ranks(); ++rank) {
    plan.loads.push_back(random.Jitter(0.01));
    plan.memory_factors.push_back(random.Jitter(0.02));
  }
  // Sequences of unequal length make a different rank the slowest in each step.
  plan.load_spread = random.MostlyLow(0.01, 0.15);
  // NCCL occupies an SM for each channel, and some set-ups have many channels.
  plan.spin_sm_active =
      random.Chance(0.8) ? random.Between(0.008, 0.03) : random.Between(0.04, 0.15);
  plan.has_host_readings = random.Chance(0.85);
  plan.limit_cores_per_gpu = random.OneOf({6, 8, 12, 16});
  const int launched = random.Integer(3, 15);
  draft.training_start = launched + random.Integer(8, 45);
  draft.Add(kLaunch, 0, launched);
  draft.Add(kLoadData, launched, draft.training_start);
  draft.Add(kTrain, draft.training_start, plan.seconds);
}

/// A pause that only the host's readings tell from a hang ends within 4 minutes if there are none.
int LongestPause(const Draft& draft) { return draft.plan.has_host_readings ? 400 : 240; }

void AddPauses(Draft& draft, Activity activity, int longest) {
  const double length = draft.random.MostlyLow(20, longest);
  const int interval = draft.random.Integer(150, 500);
  for (int start = draft.training_start + interval; start < draft.plan.seconds; start += interval) {
    const int end =
        start + std::clamp(static_cast<int>(length * draft.random.Jitter(0.2)), 20, longest);
    draft.Add(activity, start, end);
    start = end;
  }
}

/// One rank is held back for under a minute, which does not make it a straggler.
void AddBriefSlowdown(Draft& draft) {
  constexpr std::array kCauses{kHeat, kNeighbour, kSlowHost};
  SeededRandom& random = draft.random;
  const int start = random.Integer(draft.training_start + 60, draft.plan.seconds - 60);
  draft.plan.slowdowns.push_back({kCauses[random.Integer(0, 2)],
                                  random.Integer(0, draft.plan.Ranks() - 1), start,
                                  start + random.Integer(5, 45), random.Between(1.1, 1.6)});
}

/// Every card is at its power cap, each with a clock and a temperature of its own.
void SteadyTraining(Draft& draft) {
  draft.plan.phases.back().step.power_demand = draft.random.Between(1.1, 1.5);
}

/// Every GPU stops with its memory held, as in a deadlock, but the hosts write.
void CheckpointAllRanks(Draft& draft) {
  AddPauses(draft, kCheckpointAllRanks, LongestPause(draft));
}

/// The GPUs look exactly as in a collective hang. Only rank 0's host shows that it writes.
void CheckpointRankZero(Draft& draft) {
  AddPauses(draft, kCheckpointRankZero, LongestPause(draft));
}

/// The other ranks spin in a barrier for minutes, while rank 0's GPU does real work.
void EvaluationOnRankZero(Draft& draft) { AddPauses(draft, kEvaluateOnRankZero, 400); }

/// Rank 0 computes scores on several cores, with no I/O, and no GPU does any work.
void EvaluationOnCpus(Draft& draft) {
  draft.plan.waits_on_gpu = draft.random.Chance(0.6);
  draft.plan.step.cpu_cores = draft.random.Between(0.5, 1) * draft.plan.limit_cores_per_gpu;
  AddPauses(draft, kEvaluateOnCpus, draft.plan.waits_on_gpu ? 240 : LongestPause(draft));
}

/// Memory is held for minutes before the first step. A new input shape may be compiled later.
void SlowStart(Draft& draft) {
  const int longest = draft.plan.has_host_readings ? 280 : 120;
  const int loaded = draft.training_start + draft.random.Integer(30, longest);
  const int compiled = loaded + draft.random.Integer(60, longest);
  draft.plan.phases[1].end = loaded;
  draft.plan.phases.back().start = compiled;
  draft.Add(kCompile, loaded, compiled);
  if (draft.random.Chance(0.4))
    draft.Add(kCompile, compiled + 20, compiled + draft.random.Integer(50, 140));
  draft.training_start = compiled;
}

/// The stages differ in work and memory by design, and the lighter ones spin while they wait.
void Pipeline(Draft& draft) {
  JobPlan& plan = draft.plan;
  const int stages = plan.Ranks() % 4 == 0 ? 4 : std::max(2, plan.nodes);
  const int heaviest = draft.random.Chance(0.7) ? stages - 1 : draft.random.Integer(0, stages - 1);
  const int width = plan.Ranks() / stages;
  for (int stage = 0; stage < stages; ++stage) {
    const double load = stage == heaviest ? 1 : draft.random.Between(0.55, 0.92);
    // Early stages keep the activations of more microbatches.
    const double memory = 1 - 0.4 * stage / stages - draft.random.Between(0, 0.08);
    for (int rank = stage * width; rank < (stage + 1) * width; ++rank) {
      plan.loads[rank] *= load;
      plan.memory_factors[rank] = memory;
    }
  }
}

/// Rank 0 only applies updates, so it has little work and the most traffic.
void ParameterServer(Draft& draft) {
  draft.plan.has_parameter_server = true;
  draft.plan.waits_on_gpu = false;
  draft.plan.loads[0] = draft.random.MostlyLow(0.02, 0.3);
  draft.plan.memory_factors[0] = draft.random.Between(0.2, 0.6);
}

/// A server holds nearly all memory, and does nothing between bursts of requests.
void BurstyInference(Draft& draft) {
  Phase& phase = draft.plan.phases.back();
  phase.activity = kServe;
  phase.step.memory_share = 0.9;
  phase.step.sm_active = draft.random.Between(0.3, 0.7);
  phase.step.power_demand = draft.random.Between(0.5, 0.9);
  phase.step.io_bytes = 0;
}

/// All ranks change their work together, as between generation and training.
void PhaseChanges(Draft& draft) {
  for (int start = draft.training_start; start < draft.plan.seconds;
       start += draft.random.Integer(90, 420)) {
    draft.plan.step = PickStep(draft.plan.Ranks(), draft.random);
    if (draft.random.Chance(0.5)) {
      draft.plan.step.sm_active = draft.random.Between(0.12, 0.4);
      draft.plan.step.power_demand = 0.3 + draft.plan.step.sm_active / 2;
    }
    draft.Add(kTrain, start, draft.plan.seconds);
  }
}

/// The GPUs wait for their data in every step, because of the CPUs or because of the storage.
void InputBound(Draft& draft) {
  TrainingStep& step = draft.plan.phases.back().step;
  step.compute_seconds = draft.random.Between(0.3, 4);
  step.host_time = draft.random.MostlyLow(0.5, 6);
  step.io_bytes = draft.random.Between(50e6, 400e6);
  if (draft.random.Chance(0.6)) {
    step.cpu_cores = draft.plan.limit_cores_per_gpu;
    step.throttled_ratio = draft.random.Between(0, 0.7);
  } else {
    step.io_wait_ratio = draft.random.Between(0.3, 0.75);
  }
}

/// A small model keeps utilization high with few SMs and little power. It differs from a hang in
/// its traffic and its slight memory activity.
void SmallKernels(Draft& draft) {
  TrainingStep& step = draft.plan.phases.back().step;
  step.compute_seconds = draft.random.Between(0.02, 0.3);
  step.host_time = draft.random.Between(0.02, 0.3);
  step.sm_active = draft.random.Between(0.04, 0.18);
  step.memory_busy = draft.random.Between(0.02, 0.08);
  step.power_demand = 0.25 + step.sm_active / 2;
}

int PickOnset(Draft& draft) {
  return draft.random.Integer(draft.training_start + 120, draft.plan.seconds - kShortestFault);
}

void Hang(Draft& draft, Activity activity, int onset) {
  draft.job.label = JobLabel::kStuck;
  draft.job.onset_seconds = onset;
  draft.Add(activity, onset, draft.plan.seconds);
}

void LoseOneRank(Draft& draft) {
  draft.plan.absent_rank = draft.random.Integer(0, draft.plan.Ranks() - 1);
  draft.job.culprit_rank = draft.plan.absent_rank;
}

/// One rank blocks on its host and falls to 0%. The others wait for it at 100%.
void CollectiveHang(Draft& draft) {
  if (draft.random.Chance(0.2)) Pipeline(draft);
  LoseOneRank(draft);
  Hang(draft, kCollectiveHang, PickOnset(draft));
}

/// The network fails, or the ranks call different collectives, so all of them spin.
void AllRanksSpinning(Draft& draft) {
  if (draft.random.Chance(0.2)) Pipeline(draft);
  Hang(draft, kKernelHang, PickOnset(draft));
}

/// Every process sleeps on a lock, with its memory held.
void HostDeadlock(Draft& draft) {
  if (draft.plan.Ranks() == 1) draft.job.culprit_rank = 0;
  Hang(draft, kHostDeadlock, PickOnset(draft));
}

/// A kernel never ends. Usually one block is left, but sometimes every block waits in a barrier.
void SingleGpuHang(Draft& draft) {
  draft.plan.spin_sm_active = draft.random.Chance(0.85) ? draft.random.Between(0.007, 0.03) : 0.97;
  draft.job.culprit_rank = 0;
  Hang(draft, kKernelHang, PickOnset(draft));
}

/// The hang follows checkpoints that looked like it and ended. Sometimes it is a checkpoint that
/// hangs, when rank 0's write never returns.
void HangAfterCheckpoints(Draft& draft) {
  const int onset = draft.plan.seconds - kShortestFault - draft.random.Integer(0, 60);
  const int length = draft.random.Integer(20, 100);
  const int period = length + draft.random.Integer(100, 240);
  const bool in_checkpoint = draft.random.Chance(0.35);
  const int last_start =
      in_checkpoint ? onset - length / 2 : onset - length - draft.random.Integer(30, 90);
  for (int start = last_start; start > draft.training_start + 30; start -= period)
    draft.Add(kCheckpointRankZero, start, start + length);
  LoseOneRank(draft);
  if (in_checkpoint) {
    draft.job.culprit_rank = draft.plan.absent_rank = 0;
    // The other ranks are in the barrier already, and have no step to finish.
    draft.plan.step.compute_seconds = 0;
  }
  Hang(draft, kCollectiveHang, onset);
}

/// One rank needs 1.12 to 2.2 times as long, and the others wait for it inside collectives.
///
/// - Heat, a power limit and locked clocks lower its clock. It is then the busiest rank.
/// - A degraded link slows the exchange for all ranks, and only the link's state names the rank.
/// - A neighbour or a slow host leaves it with a lower utilization than the ranks that wait for it.
template <Impairment Cause>
void Straggler(Draft& draft) {
  JobPlan& plan = draft.plan;
  SeededRandom& random = draft.random;
  int rank = random.Integer(0, plan.Ranks() - 1);
  if (Cause != kSlowHost && random.Chance(0.15)) {
    // A light stage could be slow without delaying the job.
    Pipeline(draft);
    rank = static_cast<int>(std::ranges::max_element(plan.loads) - plan.loads.begin());
  }
  if (random.Chance(0.3))
    AddPauses(draft, random.Chance(0.5) ? kCheckpointAllRanks : kCheckpointRankZero, 60);
  const int warm_up = Cause == kHeat ? 45 : 0;
  const int onset = random.Chance(0.35) ? draft.training_start + warm_up : PickOnset(draft);
  const bool set_before_the_job =
      onset == draft.training_start && (Cause == kLockedClocks || Cause == kLink);
  plan.slowdowns.push_back(
      {Cause, rank, set_before_the_job ? 0 : onset, plan.seconds, random.MostlyLow(1.12, 2.2)});
  draft.job.label = JobLabel::kStraggler;
  draft.job.onset_seconds = set_before_the_job ? 0 : onset;
  draft.job.culprit_rank = rank;
}

struct Kind {
  std::string_view name;
  /// How many seeds of each cycle are of this kind.
  unsigned seeds;
  void (*shape)(Draft&);
  int least_gpus = 1, most_gpus = kMostGpus;
};

constexpr auto kKinds = std::to_array<Kind>({
    {"steady_training", 2, SteadyTraining},
    {"checkpoint_all_ranks", 1, CheckpointAllRanks},
    {"checkpoint_rank_zero", 2, CheckpointRankZero, 2},
    {"evaluation_on_rank_zero", 1, EvaluationOnRankZero, 2},
    {"evaluation_on_cpus", 1, EvaluationOnCpus},
    {"slow_start", 1, SlowStart},
    {"pipeline", 2, Pipeline, 2},
    {"parameter_server", 1, ParameterServer, 3},
    {"bursty_inference", 2, BurstyInference, 1, 8},
    {"phase_changes", 1, PhaseChanges},
    {"input_bound", 1, InputBound},
    {"small_kernels", 1, SmallKernels, 1, 4},
    {"collective_hang", 3, CollectiveHang, 2},
    {"all_ranks_spinning", 2, AllRanksSpinning, 2},
    {"host_deadlock", 1, HostDeadlock},
    {"single_gpu_hang", 1, SingleGpuHang, 1, 1},
    {"hang_after_checkpoints", 1, HangAfterCheckpoints, 2},
    {"straggler_heat", 2, Straggler<kHeat>, 2},
    {"straggler_power_limit", 1, Straggler<kPowerLimit>, 2},
    {"straggler_locked_clocks", 1, Straggler<kLockedClocks>, 2},
    {"straggler_link", 1, Straggler<kLink>, 2},
    {"straggler_neighbour", 1, Straggler<kNeighbour>, 2},
    {"straggler_slow_host", 2, Straggler<kSlowHost>, 3},
});

constexpr unsigned CycleLength() {
  unsigned length = 0;
  for (const Kind& kind : kKinds) length += kind.seeds;
  return length;
}
static_assert(CycleLength() <= 36 && CycleLength() % 3 != 0,
              "Every third seed must meet every kind.");

const Kind& KindOf(std::uint32_t seed) {
  std::size_t index = 0;
  for (unsigned slot = seed % CycleLength(); slot >= kKinds[index].seeds; ++index)
    slot -= kKinds[index].seeds;
  return kKinds[index];
}

}  // namespace

SimulatedJob SimulateJob(std::uint32_t seed) {
  const Kind& kind = KindOf(seed);
  Draft draft{SeededRandom(seed)};
  draft.job.kind = kind.name;
  PlanTraining(draft, kind.least_gpus, kind.most_gpus);
  kind.shape(draft);
  if (draft.job.label == JobLabel::kSound && draft.random.Chance(0.25)) AddBriefSlowdown(draft);
  PlayJob(draft.plan, draft.random, draft.job);
  return std::move(draft.job);
}

}  // namespace gpuward::test
