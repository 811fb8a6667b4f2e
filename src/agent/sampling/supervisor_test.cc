#include "agent/sampling/supervisor.h"

#include <algorithm>
#include <random>
#include <set>

#include <gtest/gtest.h>

namespace gpuward::agent {
namespace {

using namespace std::chrono_literals;
using wire::FaultKind;

enum class Behaviour { kWorks, kHangs, kHangsHoldingLock, kCrashes, kLost };

/// Probes, a driver and a clock. It wakes the supervisor only when that asks, as the loop does.
class World final : public ProbeHost {
 public:
  explicit World(int count) : gpus(count, Behaviour::kWorks) {
    supervisor_.Configure(1s, {}, now_);
  }

  void Run(std::chrono::milliseconds span) {
    for (const Time end = now_ + span; now_ < end; now_ += 10ms) {
      if (now_ >= wake_) Advance();
      while (Step()) Advance();
      most_alive = std::max(most_alive, probes_.size());
      for (int i = 0; i < std::ssize(supervisor_.Slots()); ++i) {
        if (supervisor_.Slots()[i].fault) ever_faulty.insert(i);
      }
    }
  }

  /// A letter for each GPU: '.' for a fresh reading, or the first of its fault.
  std::string Health() const {
    std::string letters;
    for (const Slot& slot : supervisor_.Slots()) {
      const bool fresh = slot.sample && now_.time_since_epoch() - slot.sample->read_at < 1100ms;
      letters += slot.fault ? std::string_view("LDEHC")[static_cast<int>(slot.fault->kind)]
                            : "?."[fresh ? 1 : 0];
    }
    return letters;
  }

  std::string Names() const {
    std::string names;
    for (const Slot& slot : supervisor_.Slots()) names += slot.identity ? slot.identity->uuid : "?";
    return names;
  }

  DriverState Driver() const { return supervisor_.Driver().state; }
  std::size_t Alive() const { return probes_.size(); }
  void Reload() {
    supervisor_.Configure(1s, {}, now_);
    Advance();
  }
  /// Every call that is made within the span returns at its end.
  void Stall(std::chrono::milliseconds span) {
    for (auto& [id, probe] : probes_) probe.busy_until = now_ + span;
  }
  void Pause(std::chrono::milliseconds span) { now_ += span; }

  Result<ProbeId> Start() override {
    probes_[++starts] = {.opens_at = now_ + opening_time, .rotation = rotation};
    return starts;
  }
  void Send(ProbeId id, const wire::ProbeRequest& request) override {
    for (const int ordinal : request.identify)
      EXPECT_TRUE(probes_.at(id).asked.emplace(ordinal, false).second);
    for (const int ordinal : request.read)
      EXPECT_TRUE(probes_.at(id).asked.emplace(ordinal, true).second);
  }
  void Stop(ProbeId id) override { probes_.at(id).stopped = true; }

  std::vector<Behaviour> gpus;
  DriverState driver = DriverState::kOk;
  std::chrono::milliseconds opening_time = 20ms;
  std::chrono::milliseconds attaching_time = 0ms;
  bool hangs_are_unkillable = false;
  std::size_t rotation = 0;  ///< Of the GPUs' names, as probes find them from now on.
  int starts = 0;
  std::size_t most_alive = 0;
  std::set<int> ever_faulty;

 private:
  struct Probe {
    Time opens_at;
    std::size_t rotation = 0;
    bool open = false;
    bool stopped = false;
    std::map<int, bool> asked = {};  // Whether to read, or else to identify.
    std::set<int> stuck = {};        // Calls that never return.
    bool locked = false;
    Time busy_until = {};
  };

  void Advance() {
    for (int i = 0; i < std::ssize(supervisor_.Slots()); ++i) {
      supervisor_.Watch(i, supervisor_.Slots()[i].identity.has_value(), now_);
    }
    wake_ = supervisor_.Advance(now_);
  }

  bool Exit(ProbeId id) {
    probes_.erase(id);
    supervisor_.OnExit(id, "died", now_);
    return true;
  }

  bool Step() {
    return std::ranges::any_of(probes_,
                               [&](auto& entry) { return Step(entry.first, entry.second); });
  }

  bool Step(ProbeId id, Probe& probe) {
    const bool driver_hangs = driver == DriverState::kUnresponsive;
    if (probe.stopped) {
      const bool held = driver_hangs || std::ranges::any_of(probe.stuck, [&](int i) {
                          return gpus[i] != Behaviour::kWorks;
                        });
      return !(held && hangs_are_unkillable) && Exit(id);
    }
    if (driver_hangs || probe.locked || now_ < probe.opens_at) return false;
    if (!std::exchange(probe.open, true)) {
      probe.busy_until = now_ + attaching_time;
      supervisor_.OnReport(
          id, {.driver = DriverStatus{.state = driver}, .count = static_cast<int>(gpus.size())},
          now_);
      return true;
    }
    return Answer(id, probe);
  }

  bool Answer(ProbeId id, Probe& probe) {
    wire::ProbeReport report;
    for (const auto& [ordinal, read] : probe.asked) {
      if (now_ < probe.busy_until) break;
      const Behaviour behaviour =
          driver == DriverState::kNotLoaded ? Behaviour::kLost : gpus[ordinal];
      if (behaviour == Behaviour::kCrashes) return Exit(id);
      if (behaviour == Behaviour::kHangs || behaviour == Behaviour::kHangsHoldingLock)
        probe.stuck.insert(ordinal);
      probe.locked = probe.locked || behaviour == Behaviour::kHangsHoldingLock;
      if (probe.locked || probe.stuck.contains(ordinal)) continue;
      wire::GpuReply& answer = report.answers.emplace_back(ordinal);
      if (behaviour == Behaviour::kLost) {
        answer.fault = {FaultKind::kLost};
      } else if (read) {
        answer.sample = Sample{.read_at = now_.time_since_epoch()};
      } else {
        answer.identity = Identity{std::to_string((ordinal + probe.rotation) % gpus.size())};
      }
    }
    for (const wire::GpuReply& answer : report.answers) probe.asked.erase(answer.ordinal);
    if (report.answers.empty()) return false;
    supervisor_.OnReport(id, std::move(report), now_);
    return true;
  }

  Time now_{1h};
  Time wake_;
  Supervisor supervisor_{Vendor::kNvidia, *this, now_};
  std::map<ProbeId, Probe> probes_;
};

TEST(Supervisor, ASoundNodeNeedsOneProbeForEver) {
  World world(4);
  world.Run(5min);
  EXPECT_EQ(world.Health(), "....");
  EXPECT_EQ(world.starts, 1);
}

struct Case {
  Behaviour behaviour;
  const char* health;
};

class OneSickGpu : public testing::TestWithParam<std::tuple<Case, std::chrono::milliseconds>> {};

TEST_P(OneSickGpu, IsNamedWithinFiveSecondsSparesTheOthersAndRecovers) {
  const auto [sickness, onset] = GetParam();
  World world(4);
  world.Run(onset);
  world.gpus[1] = sickness.behaviour;
  world.Run(4700ms);
  EXPECT_EQ(world.Health(), sickness.health);
  world.Run(3min);
  EXPECT_EQ(world.Health(), sickness.health);
  EXPECT_LE(world.Alive(), 3) << "the innocent have gone back to one probe";
  EXPECT_EQ(world.ever_faulty, std::set{1});

  world.gpus[1] = Behaviour::kWorks;
  world.Run(35s);
  EXPECT_EQ(world.Health(), "....");
  world.Run(30s);
  EXPECT_EQ(world.Alive(), 1);
}

INSTANTIATE_TEST_SUITE_P(Supervisor, OneSickGpu,
                         testing::Combine(testing::Values(Case{Behaviour::kHangs, ".H.."},
                                                          Case{Behaviour::kHangsHoldingLock,
                                                               ".H.."},
                                                          Case{Behaviour::kCrashes, ".C.."},
                                                          Case{Behaviour::kLost, ".L.."}),
                                          testing::Values(0ms, 3010ms, 3990ms)));

TEST(Supervisor, AHungDriverThatCannotBeKilledCollectsNoProbes) {
  World world(8);
  world.hangs_are_unkillable = true;
  world.Run(2500ms);
  world.driver = DriverState::kUnresponsive;
  world.Run(5s);
  EXPECT_EQ(world.Health(), "HHHHHHHH");
  EXPECT_EQ(world.Driver(), DriverState::kUnresponsive);
  world.Run(1h);
  EXPECT_EQ(world.most_alive, 2);

  world.driver = DriverState::kOk;
  world.Run(2s);
  EXPECT_EQ(world.Health(), "........");
}

TEST(Supervisor, AGpuThatMakesItsProbesUnkillableCostsTwoOfThem) {
  World world(4);
  world.hangs_are_unkillable = true;
  world.gpus[2] = Behaviour::kHangs;
  world.Run(1h);
  EXPECT_EQ(world.Health(), "..H.");
  EXPECT_EQ(world.most_alive, 3);
}

TEST(Supervisor, ADriverThatIsOnlySlowToOpenIsWaitedForInTheEnd) {
  World world(2);
  world.opening_time = 20s;
  world.Run(4s);
  EXPECT_EQ(world.Driver(), DriverState::kUnresponsive);
  world.Run(1min);
  EXPECT_EQ(world.Health(), "..");
}

TEST(Supervisor, SlowAttachingIsNotCutShort) {
  World world(4);
  world.attaching_time = 15s;
  world.Run(15500ms);
  EXPECT_EQ(world.Health(), "....");
}

TEST(Supervisor, ASlowNewProbeCostsTheGpusNothingWhileTheOldOneReads) {
  World world(4);
  world.Run(2500ms);
  world.attaching_time = 6s;
  world.Reload();
  world.Run(5min);
  EXPECT_EQ(world.Health(), "....");
  EXPECT_TRUE(world.ever_faulty.empty());
}

TEST(Supervisor, AfterADriverUpgradeTheOnlyProbeThatWorksOutlivesAStall) {
  World world(4);
  world.Run(2500ms);
  world.driver = DriverState::kMismatch;
  world.Stall(1min);
  world.Run(62s);
  EXPECT_EQ(world.Health(), "....");
  EXPECT_EQ(world.Driver(), DriverState::kMismatch);
}

TEST(Supervisor, ACrashIsNotBlamedOnOthersThoughTheDriverIsSlowToOpen) {
  World world(4);
  world.opening_time = 2s;
  world.Run(4500ms);
  world.gpus[3] = Behaviour::kCrashes;
  world.Run(1min);
  EXPECT_EQ(world.ever_faulty, std::set{3});
}

TEST(Supervisor, AnAbsentDriverIsRetriedButNotInATightLoop) {
  World world(2);
  world.driver = DriverState::kAbsent;
  world.Run(80s);
  EXPECT_EQ(world.Driver(), DriverState::kAbsent);
  EXPECT_LT(world.starts, 20);
  world.driver = DriverState::kOk;
  world.Run(9s);
  EXPECT_EQ(world.Health(), "..");
}

TEST(Supervisor, APauseOfTheAgentIsNotBlamedOnTheGpus) {
  World world(2);
  world.Run(2500ms);
  world.Pause(1min);
  world.Run(1s);
  EXPECT_TRUE(world.ever_faulty.empty());
  EXPECT_EQ(world.starts, 1);
}

TEST(Supervisor, AProbeThatNumbersTheGpusOtherwiseCannotListOneTwice) {
  World world(3);
  world.gpus[0] = Behaviour::kCrashes;
  world.Run(2s);
  EXPECT_EQ(world.Names(), "?12");
  world.rotation = 1;
  world.gpus[0] = Behaviour::kWorks;
  world.Run(4s);
  EXPECT_EQ(world.Names(), "120");
}

TEST(Supervisor, AfterAnyRunOfFaultsAllIsWellAgainAndProbesStayedBounded) {
  for (unsigned seed = 1; seed <= 30; ++seed) {
    std::mt19937 random(seed);
    World world(4);
    world.hangs_are_unkillable = seed % 2 == 0;
    for (int event = 0; event < 40; ++event) {
      const auto pick = static_cast<int>(random() % 10);
      world.gpus[random() % 4] = pick < 5 ? static_cast<Behaviour>(pick) : Behaviour::kWorks;
      const std::array states{DriverState::kUnresponsive, DriverState::kNotLoaded};
      world.driver = pick >= 8 ? states[pick - 8] : DriverState::kOk;
      world.Run(std::chrono::milliseconds(random() % 8000));
    }
    std::ranges::fill(world.gpus, Behaviour::kWorks);
    world.driver = DriverState::kOk;
    world.Run(45s);
    EXPECT_EQ(world.Health(), "....") << "seed " << seed;
    world.Run(11min);
    EXPECT_EQ(world.Alive(), 1) << "seed " << seed;
    EXPECT_LE(world.most_alive, 4 + Supervisor::kSpareProbes) << "seed " << seed;
  }
}

}  // namespace
}  // namespace gpuward::agent
