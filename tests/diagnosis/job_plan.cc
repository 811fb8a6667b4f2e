#include "job_plan.h"

#include <algorithm>
#include <cmath>
#include <limits>

namespace gpuward::test {
namespace {

constexpr float kMissing = std::numeric_limits<float>::quiet_NaN();
constexpr SimulatedHostReading kNoHostReading{kMissing, kMissing, kMissing, kMissing, kMissing};
constexpr SimulatedReading kNoReading{kMissing, kMissing, kMissing, kMissing, kMissing,
                                      kMissing, kMissing, kMissing, kMissing, false,
                                      false,    false,    false,    false,    false};

/// What a rank asks of its GPU and its host in one second. The defaults are a sleeping process,
/// whose background threads still wake up and log.
struct RankWork {
  GpuWork gpu;
  double cpu_cores = 0.02, io_bytes = 300, io_wait_ratio = 0, throttled_ratio = 0;
};

struct Rank {
  SimulatedCard card;
  RankCondition condition = {};
  RankWork work = {};
  /// The parts of the current step, as shares of the usual time to compute.
  double host_time = 0, compute_time = 0;
};

/// The state of an inference server's requests.
struct Burst {
  int end = 0, next = 0, count = 0;
  double load = 0;
};

class Player {
 public:
  Player(const JobPlan& plan, SeededRandom& random) : plan_(plan), random_(random) {
    for (int rank = 0; rank < plan.Ranks(); ++rank)
      ranks_.push_back({SimulatedCard(plan.card, random)});
  }

  void PlaySecond(int now, SimulatedJob& job) {
    const Phase& phase =
        *std::find_if(plan_.phases.rbegin(), plan_.phases.rend(),
                      [&](const Phase& each) { return each.start <= now && now < each.end; });
    for (int rank = 0; rank < plan_.Ranks(); ++rank) {
      ranks_[rank].condition = ConditionOf(rank, now);
      ranks_[rank].work = {};
      ranks_[rank].work.gpu.memory_share = phase.step.memory_share * plan_.memory_factors[rank];
      ranks_[rank].work.gpu.power_demand = phase.step.power_demand;
    }
    if (phase.activity == Activity::kTrain) Train(phase.step);
    if (phase.activity == Activity::kServe) AdvanceRequests(now);
    for (int rank = 0; rank < plan_.Ranks(); ++rank) {
      Rank& state = ranks_[rank];
      Act(phase, now, rank, state.work);
      job.gpus[rank].readings.push_back(state.card.Read(state.work.gpu, state.condition, random_));
    }
    for (int node = 0; node < plan_.nodes; ++node) job.hosts[node].push_back(ReadHost(node));
  }

 private:
  RankCondition ConditionOf(int rank, int now) const {
    RankCondition condition;
    for (const Slowdown& slowdown : plan_.slowdowns) {
      if (slowdown.rank != rank || now >= slowdown.end) continue;
      if (slowdown.impairment == Impairment::kHeat && now >= slowdown.start - 40)
        condition.cooling_failed = true;
      if (now < slowdown.start) continue;
      condition.impairment = slowdown.impairment;
      condition.slowdown = slowdown.factor;
    }
    return condition;
  }

  static void Compute(const TrainingStep& step, double share, GpuWork& gpu) {
    gpu.computing += share;
    gpu.sm_active += share * step.sm_active;
    gpu.memory_busy += share * step.memory_busy;
    gpu.pcie_bytes += share * (20e6 + 8 * step.io_bytes);
  }

  /// The kernel polls a flag, and so do the threads that wait for it on the host.
  void Spin(double share, RankWork& work) const {
    work.gpu.spinning += share;
    work.gpu.sm_active += share * plan_.spin_sm_active;
    work.cpu_cores += share * (plan_.nodes > 1 ? 2 : 1);
  }

  void WaitForOthers(double share, RankWork& work) const {
    if (plan_.waits_on_gpu) Spin(share, work);
  }

  void DrawStep(const TrainingStep& step) {
    for (int rank = 0; rank < plan_.Ranks(); ++rank) {
      Rank& state = ranks_[rank];
      const RankCondition& condition = state.condition;
      state.compute_time = plan_.loads[rank] * random_.Jitter(plan_.load_spread) *
                           state.card.ComputeTime(step.power_demand, condition);
      state.host_time = step.host_time * random_.Jitter(0.4);
      // Either way, the GPU runs none of the job's kernels in the time that is lost.
      if (condition.impairment == Impairment::kSlowHost ||
          condition.impairment == Impairment::kNeighbour)
        state.host_time += (condition.slowdown - 1) * random_.Jitter(0.4);
    }
  }

  /// Steps shorter than a second average out. Longer ones show as dips in the readings.
  void Train(const TrainingStep& step) {
    if (needs_step_) DrawStep(step);
    double slowest = 0;
    double link_slowdown = 1;
    for (const Rank& rank : ranks_) {
      slowest = std::max(slowest, rank.host_time + rank.compute_time);
      if (rank.condition.impairment == Impairment::kLink) link_slowdown = rank.condition.slowdown;
    }
    // A ring is as slow as its slowest link, so a bad link lowers every rank's rate alike.
    const double exchange =
        step.exchange_time + (link_slowdown - 1) * (slowest + step.exchange_time);
    const double length = slowest + exchange;
    const double from = steps_done_;
    steps_done_ += 1 / (length * step.compute_seconds);
    needs_step_ = std::floor(steps_done_) > std::floor(from);
    const auto share_of_second = [&](double start, double end) {
      const auto total = [&](double steps) {
        const double whole = std::floor(steps);
        return whole * (end - start) + std::clamp((steps - whole) * length, start, end) - start;
      };
      return std::max(0.0, (total(steps_done_) - total(from)) * step.compute_seconds);
    };

    const double exchanging = share_of_second(slowest, length);
    const double transfer = exchange > 0 ? exchanging * step.exchange_time / exchange : 0;
    for (int rank = 0; rank < plan_.Ranks(); ++rank) {
      Rank& state = ranks_[rank];
      RankWork& work = state.work;
      const double finished = state.host_time + state.compute_time;
      Compute(step, share_of_second(state.host_time, finished), work.gpu);
      WaitForOthers(share_of_second(finished, slowest) + exchanging, work);
      Exchange(rank, transfer, work.gpu);
      work.cpu_cores += step.cpu_cores;
      work.io_bytes += step.io_bytes / length;
      work.io_wait_ratio = step.io_wait_ratio;
      work.throttled_ratio = step.throttled_ratio;
    }
  }

  void Exchange(int rank, double share, GpuWork& gpu) const {
    gpu.memory_busy += share * 0.12;
    if (plan_.has_parameter_server) {
      gpu.pcie_bytes +=
          share * plan_.card.pcie_bytes_per_second * (rank == 0 ? 0.6 : 0.6 / (plan_.Ranks() - 1));
      return;
    }
    const bool linked = plan_.card.link_bytes_per_second > 0 && plan_.gpus_per_node > 1;
    if (linked) gpu.link_bytes += share * plan_.card.link_bytes_per_second * 0.6;
    if (!linked || plan_.nodes > 1)
      gpu.pcie_bytes += share * plan_.card.pcie_bytes_per_second * 0.5;
  }

  /// An idle server looks like a deadlock. Only its past tells the two apart, so a gap of over
  /// 4 minutes comes only after several bursts.
  void AdvanceRequests(int now) {
    if (now < burst_.next) return;
    burst_.end = now + static_cast<int>(random_.MostlyLow(3, 90));
    const bool long_gap = ++burst_.count > 4 && random_.Chance(0.15);
    burst_.next = burst_.end + static_cast<int>(long_gap ? random_.Between(240, 480)
                                                         : random_.MostlyLow(5, 200));
    burst_.load = random_.Between(0.3, 1);
  }

  /// The rank copies its state to the host, serializes it on one core, and only then writes it.
  void WriteCheckpoint(double progress, RankWork& work) {
    work.cpu_cores += 1;
    if (progress < 0.08) {
      work.gpu.spinning = random_.Between(0.05, 0.4);
      work.gpu.memory_busy = 0.01;
      work.gpu.pcie_bytes = work.gpu.spinning * plan_.card.pcie_bytes_per_second / 2;
    } else if (progress > 0.3 && random_.Chance(0.85)) {
      work.cpu_cores -= 0.5;
      work.io_bytes += random_.MostlyLow(50e6, 900e6);
      work.io_wait_ratio = random_.Between(0.05, 0.5);
    }
  }

  void Start(const Phase& phase, double progress, RankWork& work) {
    if (phase.activity == Activity::kLaunch) {
      work.gpu = {.has_process = false};
      work.cpu_cores += 0.8;
      work.io_bytes += random_.MostlyLow(1e6, 80e6);
    } else if (phase.activity == Activity::kLoadData) {
      work.gpu.memory_share *= std::min(0.4, 0.02 + 2 * progress);
      work.gpu.pcie_bytes = progress < 0.2 ? 500e6 : 0;
      work.cpu_cores += random_.Between(0.3, 1.5);
      work.io_bytes += random_.MostlyLow(20e6, 500e6);
      work.io_wait_ratio = random_.Between(0.1, 0.6);
    } else {
      // A compiler works mostly on one core, and now and then times a kernel on the GPU.
      work.gpu.memory_share *= 0.4;
      work.cpu_cores += random_.MostlyLow(1, 3);
      if (random_.Chance(0.1)) work.io_bytes += 2e6;
      if (progress > 0.6 && random_.Chance(0.08))
        Compute(phase.step, random_.MostlyLow(0.02, 0.6), work.gpu);
    }
  }

  void Act(const Phase& phase, int now, int rank, RankWork& work) {
    using enum Activity;
    const int elapsed = now - phase.start;
    const double progress = static_cast<double>(elapsed) / (phase.end - phase.start);
    const bool only_rank_zero_works = phase.activity == kCheckpointRankZero ||
                                      phase.activity == kEvaluateOnRankZero ||
                                      phase.activity == kEvaluateOnCpus;
    if (only_rank_zero_works && rank != 0) {
      WaitForOthers(1, work);
      return;
    }
    switch (phase.activity) {
      case kLaunch:
      case kLoadData:
      case kCompile:
        Start(phase, progress, work);
        break;
      case kTrain:
        break;
      case kServe:
        if (now >= burst_.end) break;
        Compute(phase.step, std::min(1.0, burst_.load * random_.Jitter(0.3)), work.gpu);
        if (plan_.Ranks() > 1) Exchange(rank, work.gpu.computing * 0.03, work.gpu);
        work.cpu_cores += 1;
        break;
      case kCheckpointAllRanks:
        // The ranks finish at different times, and then wait in a barrier.
        if (progress < 1 - 0.06 * (rank * 3 % 5))
          WriteCheckpoint(progress, work);
        else
          WaitForOthers(1, work);
        break;
      case kCheckpointRankZero:
        WriteCheckpoint(progress, work);
        break;
      case kEvaluateOnRankZero:
        Compute(phase.step, random_.Between(0.4, 0.85), work.gpu);
        work.cpu_cores += phase.step.cpu_cores;
        work.io_bytes += phase.step.io_bytes;
        break;
      case kEvaluateOnCpus:
        work.cpu_cores += phase.step.cpu_cores;
        break;
      case kCollectiveHang:
        if (rank == plan_.absent_rank) break;
        // The others finish their step before they reach the collective.
        if (elapsed < phase.step.compute_seconds / 2) {
          Compute(phase.step, 1, work.gpu);
          work.cpu_cores += phase.step.cpu_cores;
        } else {
          Spin(1, work);
        }
        break;
      case kKernelHang:
        Spin(1, work);
        break;
      case kHostDeadlock:
        break;
    }
  }

  SimulatedHostReading ReadHost(int node) {
    if (!plan_.has_host_readings) return kNoHostReading;
    double cores = 0;
    double io_bytes = 0;
    double io_wait = 0;
    double throttled = 0;
    for (int index = 0; index < plan_.gpus_per_node; ++index) {
      const RankWork& work = ranks_[node * plan_.gpus_per_node + index].work;
      cores += work.cpu_cores;
      io_bytes += work.io_bytes;
      io_wait += work.io_wait_ratio / plan_.gpus_per_node;
      throttled = std::max(throttled, work.throttled_ratio);
    }
    const double limit = plan_.limit_cores_per_gpu * plan_.gpus_per_node;
    return {
        .cpu_cores = static_cast<float>(std::min(limit, cores * random_.Jitter(0.08))),
        .limit_cores = static_cast<float>(limit),
        .throttled_ratio = static_cast<float>(throttled * random_.Jitter(0.2)),
        .io_wait_ratio = static_cast<float>(io_wait * random_.Jitter(0.2)),
        .io_bytes_per_second = static_cast<float>(io_bytes * random_.Jitter(0.6)),
    };
  }

  const JobPlan& plan_;
  SeededRandom& random_;
  std::vector<Rank> ranks_;
  double steps_done_ = 0;
  bool needs_step_ = true;
  Burst burst_;
};

/// Removes a few seconds of one node's readings, as a restart of its agent does.
void CutGap(const JobPlan& plan, SeededRandom& random, SimulatedJob& job) {
  const int node = random.Integer(0, plan.nodes - 1);
  const int length = random.Integer(2, 25);
  const int start = random.Integer(0, plan.seconds - length);
  std::fill_n(job.hosts[node].begin() + start, length, kNoHostReading);
  for (SimulatedGpu& gpu : job.gpus)
    if (gpu.node == node) std::fill_n(gpu.readings.begin() + start, length, kNoReading);
}

}  // namespace

void PlayJob(const JobPlan& plan, SeededRandom& random, SimulatedJob& job) {
  job.hosts.resize(plan.nodes);
  for (int rank = 0; rank < plan.Ranks(); ++rank) {
    job.gpus.push_back({rank / plan.gpus_per_node,
                        rank % plan.gpus_per_node,
                        rank,
                        static_cast<float>(plan.card.max_clock_hertz),
                        static_cast<float>(plan.card.memory_bytes),
                        {}});
    job.gpus.back().readings.reserve(plan.seconds);
  }
  Player player(plan, random);
  for (int now = 0; now < plan.seconds; ++now) player.PlaySecond(now, job);
  for (int gaps = random.OneOf({0, 0, 0, 0, 0, 0, 1, 2, 4}); gaps > 0; --gaps)
    CutGap(plan, random, job);
}

}  // namespace gpuward::test
