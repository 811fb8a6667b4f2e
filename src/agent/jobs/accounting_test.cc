#include "agent/jobs/accounting.h"

#include <list>
#include <random>

#include <gtest/gtest.h>

#include "base/time/clock.h"
#include "wire/records/records.h"

namespace gpuward::agent {
namespace {

using namespace std::chrono_literals;
using enum Metric;

constexpr auto kTick = 100ms;
constexpr WallTime kBootTime(1'798'171'823s);
constexpr JobCaller kRoot{0, true, true};

template <typename Record>
Record AsStored(const Record& record) {
  return wire::DecodeRecord<Record>(wire::Encode(record)).value();
}

/// A node with one whole GPU and one GPU in two partitions. Users start and stop jobs and runs at
/// random, while the agent is paused, detached, killed and restarted. Every user has their own
/// processes. One batch job without processes holds the devices `held` all the time.
class RandomNode {
 public:
  RandomNode(unsigned seed, bool with_runs,
             std::vector<std::string> held = {"GPU-whole", "GPU-divided"})
      : random_(seed), with_runs_(with_runs) {
    gpus_.push_back({.index = 0, .identity = {"GPU-whole"}});
    gpus_.push_back({.index = 1, .identity = {"GPU-divided"}});
    gpus_[1].sample.partitions = {{"MIG-large", "4g"}, {"MIG-small", "3g"}};
    StartAgent();
    Round();
    meter_at_start_ = Meter();
    began_at_ = now_;
    StartJob({.kind = JobKind::kSlurm, .id = "holder", .uid = 999, .devices = std::move(held)});
  }

  void RunFor(int ticks) {
    for (int tick = 0; tick < ticks; ++tick) {
      Tick();
      if (OneIn(60)) Interrupt();
      if (OneIn(10)) Round();
      if (OneIn(20)) AddUser();
      if (OneIn(25) && !users_.empty()) RemoveUser();
      if (OneIn(50)) StoreJobs();
      if (OneIn(150)) StoreHistory();
    }
    while (!users_.empty()) RemoveUser();
    Tick();
    Round();
    StopJob("holder");
    StoreHistory();
  }

  double Metered() const { return Meter() - meter_at_start_; }
  double Charged() const { return charged_; }
  /// No run is charged for the time in which no agent ran.
  double MeteredWithoutAgent() const { return metered_without_agent_; }
  /// Returns the daily usage that has been stored, for all owners and all kinds together.
  UsageAmounts Booked() const {
    UsageAmounts sum;
    for (const auto& [key, amounts] : bookings_.All()) sum.Add(amounts);
    return sum;
  }
  double GpuSeconds() const { return 2 * Seconds(now_ - began_at_); }
  double InHistory() const {
    double joules = 0;
    for (const auto& [key, usage] : history_) {
      if (key.resolution == Resolution::kMinute && key.device.partition.empty())
        joules += usage.totals[UsageTotal::kEnergy].value_or(0);
    }
    return joules;
  }

 private:
  struct User {
    std::uint32_t uid;
    std::optional<JobKind> job;  // It is empty for a user of `gpuward run`.
    IntervalBuilder builder = IntervalBuilder();
    ProcessEnergyReader reader = {};
    UsageSummary run = {};
  };

  bool OneIn(unsigned count) { return random_() % count == 0; }
  double Meter() const { return counters_[0] + counters_[1]; }

  void Tick() {
    now_ += kTick;
    for (std::size_t i = 0; i < gpus_.size(); ++i)
      counters_[i] +=
          gpus_[i].sample.processes.empty() ? 7 : 30 + static_cast<double>(random_() % 20);
    for (const User& user : users_) {
      if (OneIn(15)) StartProcess(user);
      if (OneIn(15)) EndProcesses(user);
    }
  }

  void StartProcess(const User& user) {
    Sample& sample = gpus_[random_() % 2].sample;
    Process process{.pid = ++last_pid_, .name = "python", .uid = user.uid, .started_at = now_};
    if (!sample.partitions.empty()) process.partition_uuid = sample.partitions[random_() % 2].uuid;
    if (!OneIn(5)) process.memory_used_bytes = static_cast<double>(random_() % 40);
    if (!OneIn(3)) process.utilization_ratio = static_cast<double>(random_() % 11) / 10;
    if (user.job == JobKind::kSlurm)
      process.owners = {{OwnerKind::kSlurm, std::to_string(user.uid)}};
    sample.processes.push_back(process);
    AddMemorySample(sample, process.partition_uuid);
  }

  void EndProcesses(const User& user) {
    for (Gpu& gpu : gpus_) {
      if (std::erase_if(gpu.sample.processes,
                        [&](const Process& p) { return p.uid == user.uid; }) == 0)
        continue;
      AddMemorySample(gpu.sample, "");
      for (const Partition& partition : gpu.sample.partitions)
        AddMemorySample(gpu.sample, partition.uuid);
    }
  }

  void AddMemorySample(Sample& sample, const std::string& partition_uuid) const {
    MemorySample& memory_sample = sample.memory_samples.emplace_back(now_, partition_uuid);
    for (Process process : sample.processes) {
      process.utilization_ratio.reset();
      if (process.partition_uuid == partition_uuid) memory_sample.processes.push_back(process);
    }
  }

  Node Snapshot() const {
    return {.name = "gpu01",
            .ready = true,
            .time = kBootTime + now_,
            .taken_at = now_,
            .max_age = 5s,
            .gpus = gpus_,
            .agent = {.pid = agent_pid_}};
  }

  void Publish(Node node) {
    accounting_->Jobs().Annotate(node);
    accounting_->AddToTotals(node, accounting_->Annotate(node), {});
    if (accounting_->Jobs().TakeSharing()) StoreJobs();
    node_ = std::move(node);
    // A run misses some snapshots.
    for (User& user : users_) {
      if (!user.job && !OneIn(4)) Follow(user);
    }
  }

  void Round() {
    now_ += 1ms;
    for (std::size_t i = 0; i < gpus_.size(); ++i) {
      Sample& sample = gpus_[i].sample;
      sample.read_at = now_;
      sample.readings[kEnergy] = counters_[i];
      sample.readings[kRunningProcesses] = static_cast<double>(sample.processes.size());
    }
    Publish(Snapshot());
    for (Gpu& gpu : gpus_) gpu.sample.memory_samples.clear();
  }

  /// Charges the user's run from the last snapshot, as `gpuward run` does under `privacy: own`.
  void Follow(User& user) const {
    Node node = node_;
    KeepProcessesOfUser(node, user.uid);
    const Attribution attribution{[](const Process&) { return 1; }};
    for (DeviceInterval& device : user.builder.BuildIntervals(node)) {
      if (device.IsPartitioned()) continue;
      user.reader.AddShares(device, attribution, node.agent.pid);
      Charge(user.run, device, attribution, FractionOfEnergy(device, attribution));
    }
  }

  void AddUser() {
    Round();
    User& user = users_.emplace_back(++last_uid_);
    if (with_runs_ && OneIn(2)) {
      Follow(user);
      return;
    }
    user.job = OneIn(2) ? JobKind::kSlurm : JobKind::kManual;
    StartJob({.kind = *user.job,
              .id = std::to_string(user.uid),
              .uid = user.uid,
              .devices = {"GPU-whole", "GPU-divided"}});
  }

  void RemoveUser() {
    const auto user = std::next(users_.begin(), static_cast<int>(random_() % users_.size()));
    EndProcesses(*user);
    Round();
    if (user->job) {
      StopJob(std::to_string(user->uid));
    } else {
      Follow(*user);
      charged_ += EnergyOf(user->run).value_or(0);
    }
    users_.erase(user);
  }

  void StartJob(Job job) {
    job.serial = ++last_serial_;
    ASSERT_TRUE(accounting_->Jobs().Start(std::move(job), kRoot, node_));
    StoreJobs();
  }

  void StopJob(const std::string& id) {
    charged_ += EnergyOf(accounting_->Jobs().Stop({id}, kRoot, node_).value().summary).value_or(0);
    StoreJobs();
  }

  void StoreJobs() {
    const std::vector<Job> before = std::exchange(jobs_, {});
    for (const Job& job : accounting_->Jobs().Running()) jobs_.push_back(AsStored(job));
    std::vector<Job> saved = accounting_->Jobs().TakeEnded();
    saved.insert(saved.end(), jobs_.begin(), jobs_.end());
    for (const Job& job : saved) {
      const auto earlier = std::ranges::find(before, job.serial, &Job::serial);
      bookings_.AddProgress(earlier == before.end() ? nullptr : &*earlier, job);
    }
    bookings_.Add(accounting_->Unheld().Take());
    rounds_.capacity = accounting_->Unheld().Progress();
    rounds_.jobs = AsStored(accounting_->JobsRounds());
  }

  void StoreHistory() {
    for (const auto& [key, usage] : accounting_->TakeChangedSummaries())
      history_.insert_or_assign(key, AsStored(usage));
    rounds_.history = AsStored(accounting_->HistoryRounds());
  }

  void StartAgent() {
    ++agent_pid_;
    accounting_.emplace(JobTracker(jobs_, "boot", [](const Job&) { return std::nullopt; }), rounds_,
                        "boot");
  }

  void Interrupt() {
    enum class Kind { kPause, kDetach, kKill };
    const auto kind = static_cast<Kind>(random_() % 3);
    Round();
    if (history_.empty()) StoreHistory();
    if (kind == Kind::kKill) {
      for (User& user : users_) {
        if (!user.job) Follow(user);
      }
    }
    if (kind == Kind::kDetach) {
      Node node = Snapshot();
      for (Gpu& gpu : node.gpus) DropReadings(gpu.sample, Missing::kStale);
      Publish(std::move(node));
    }
    const double before = Meter();
    for (auto ticks = random_() % 150; ticks > 0; --ticks) Tick();
    if (kind != Kind::kPause) {
      for (Gpu& gpu : gpus_) gpu.sample.memory_samples.clear();
    }
    if (kind == Kind::kKill) {
      metered_without_agent_ += Meter() - before;
      StartAgent();
    }
    Round();
  }

  std::mt19937 random_;
  bool with_runs_;
  std::chrono::nanoseconds now_ = 1h;
  std::vector<Gpu> gpus_;
  std::array<double, 2> counters_{1000, 1000};
  std::list<User> users_;
  std::uint32_t last_uid_ = 1000;
  std::uint32_t last_pid_ = 0;

  int agent_pid_ = 0;
  std::optional<UsageAccounting> accounting_;
  Node node_;
  std::int64_t last_serial_ = 0;
  std::chrono::nanoseconds began_at_{};
  UsageBookings bookings_;
  std::vector<Job> jobs_;  // This member and the next two are what the agent has stored.
  Summaries history_;
  StoredRounds rounds_;

  double meter_at_start_ = 0;
  double charged_ = 0;
  double metered_without_agent_ = 0;
};

constexpr int kTicks = 400;
constexpr double kRounding = 1e-3;

TEST(UsageAccounting, JobsAndHistoryEachAddUpToTheMeterAcrossPausesAndRestarts) {
  for (unsigned seed = 1; seed <= 20; ++seed) {
    RandomNode node(seed, false);
    node.RunFor(kTicks);
    EXPECT_NEAR(node.Charged(), node.Metered(), kRounding) << "seed " << seed;
    EXPECT_NEAR(node.InHistory(), node.Metered(), kRounding) << "seed " << seed;
  }
}

TEST(UsageAccounting, DailyUsageAddsUpToTheMeterAndToTheGpusTimeAcrossPausesAndRestarts) {
  for (unsigned seed = 1; seed <= 20; ++seed) {
    RandomNode node(seed, true, {"GPU-whole"});
    node.RunFor(kTicks);
    EXPECT_NEAR(node.Booked().energy_joules, node.Metered(), kRounding) << "seed " << seed;
    EXPECT_NEAR(node.Booked().gpu_seconds, node.GpuSeconds(), kRounding) << "seed " << seed;
  }
}

TEST(UsageAccounting, RunsAndJobsTogetherNeverExceedTheMeter) {
  for (unsigned seed = 1; seed <= 20; ++seed) {
    RandomNode node(seed, true);
    node.RunFor(kTicks);
    EXPECT_LE(node.Charged(), node.Metered() + kRounding) << "seed " << seed;
    EXPECT_GE(node.Charged(), node.Metered() - node.MeteredWithoutAgent() - kRounding)
        << "seed " << seed;
  }
}

}  // namespace
}  // namespace gpuward::agent
