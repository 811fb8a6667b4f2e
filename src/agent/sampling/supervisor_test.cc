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

/// Simulates the probes, the driver and the clock. Like the event loop, it calls `Advance` only
/// after an event or at the time that the supervisor asked for.
class FakeProbeHost final : public ProbeHost {
 public:
  explicit FakeProbeHost(int count) : gpus(count, Behaviour::kWorks) {
    supervisor_.Configure(1s, {}, now_);
  }

  void Run(std::chrono::milliseconds span) {
    for (const SteadyTime end = now_ + span; now_ < end; now_ += 10ms) {
      if (now_ >= wake_) Advance();
      while (Step()) Advance();
      max_alive = std::max(max_alive, probes_.size());
      for (int i = 0; i < std::ssize(supervisor_.Slots()); ++i) {
        if (supervisor_.Slots()[i].fault) ever_faulty.insert(i);
      }
    }
  }

  /// Returns a letter for each GPU: '.' for a fresh sample, or the initial of the GPU's fault.
  std::string Health() const {
    std::string letters;
    for (const GpuSlot& slot : supervisor_.Slots()) {
      const bool fresh = slot.sample && now_.time_since_epoch() - slot.sample->read_at < 1100ms;
      letters += slot.fault ? std::string_view("LDEHC")[static_cast<int>(slot.fault->kind)]
                            : "?."[fresh ? 1 : 0];
    }
    return letters;
  }

  std::string Names() const {
    std::string names;
    for (const GpuSlot& slot : supervisor_.Slots())
      names += slot.identity ? slot.identity->uuid : "?";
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
  std::size_t rotation = 0;  ///< Probes that start later see the GPUs' order rotated by this much.
  int starts = 0;
  std::size_t max_alive = 0;
  std::set<int> ever_faulty;

 private:
  struct Probe {
    SteadyTime opens_at;
    std::size_t rotation = 0;
    bool open = false;
    bool stopped = false;
    // For each ordinal, whether to read the GPU or only to identify it.
    std::map<int, bool> asked = {};
    std::set<int> stuck = {};  // The ordinals whose calls never return.
    bool locked = false;
    SteadyTime busy_until = {};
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

  SteadyTime now_{1h};
  SteadyTime wake_;
  Supervisor supervisor_{Vendor::kNvidia, *this, now_};
  std::map<ProbeId, Probe> probes_;
};

TEST(Supervisor, AHealthyNodeKeepsOneProbe) {
  FakeProbeHost host(4);
  host.Run(5min);
  EXPECT_EQ(host.Health(), "....");
  EXPECT_EQ(host.starts, 1);
}

struct FaultCase {
  Behaviour behaviour;
  const char* health;
};

class OneFaultyGpu
    : public testing::TestWithParam<std::tuple<FaultCase, std::chrono::milliseconds>> {};

TEST_P(OneFaultyGpu, IsReportedWithinFiveSecondsLeavesTheOthersHealthyAndRecovers) {
  const auto [fault, onset] = GetParam();
  FakeProbeHost host(4);
  host.Run(onset);
  host.gpus[1] = fault.behaviour;
  host.Run(4700ms);
  EXPECT_EQ(host.Health(), fault.health);
  host.Run(3min);
  EXPECT_EQ(host.Health(), fault.health);
  EXPECT_LE(host.Alive(), 3) << "the healthy GPUs share one probe again";
  EXPECT_EQ(host.ever_faulty, std::set{1});

  host.gpus[1] = Behaviour::kWorks;
  host.Run(35s);
  EXPECT_EQ(host.Health(), "....");
  host.Run(30s);
  EXPECT_EQ(host.Alive(), 1);
}

INSTANTIATE_TEST_SUITE_P(Supervisor, OneFaultyGpu,
                         testing::Combine(testing::Values(FaultCase{Behaviour::kHangs, ".H.."},
                                                          FaultCase{Behaviour::kHangsHoldingLock,
                                                                    ".H.."},
                                                          FaultCase{Behaviour::kCrashes, ".C.."},
                                                          FaultCase{Behaviour::kLost, ".L.."}),
                                          testing::Values(0ms, 3010ms, 3990ms)));

TEST(Supervisor, ProbesDoNotAccumulateWhileAHungDriverMakesThemUnkillable) {
  FakeProbeHost host(8);
  host.hangs_are_unkillable = true;
  host.Run(2500ms);
  host.driver = DriverState::kUnresponsive;
  host.Run(5s);
  EXPECT_EQ(host.Health(), "HHHHHHHH");
  EXPECT_EQ(host.Driver(), DriverState::kUnresponsive);
  host.Run(1h);
  EXPECT_EQ(host.max_alive, 2);

  host.driver = DriverState::kOk;
  host.Run(2s);
  EXPECT_EQ(host.Health(), "........");
}

TEST(Supervisor, AGpuThatMakesItsProbesUnkillableCostsTwoOfThem) {
  FakeProbeHost host(4);
  host.hangs_are_unkillable = true;
  host.gpus[2] = Behaviour::kHangs;
  host.Run(1h);
  EXPECT_EQ(host.Health(), "..H.");
  EXPECT_EQ(host.max_alive, 3);
}

TEST(Supervisor, ADriverThatIsOnlySlowToOpenIsWaitedForInTheEnd) {
  FakeProbeHost host(2);
  host.opening_time = 20s;
  host.Run(4s);
  EXPECT_EQ(host.Driver(), DriverState::kUnresponsive);
  host.Run(1min);
  EXPECT_EQ(host.Health(), "..");
}

TEST(Supervisor, SlowAttachingIsNotCutShort) {
  FakeProbeHost host(4);
  host.attaching_time = 15s;
  host.Run(15500ms);
  EXPECT_EQ(host.Health(), "....");
}

TEST(Supervisor, ASlowNewProbeCostsTheGpusNothingWhileTheOldOneReads) {
  FakeProbeHost host(4);
  host.Run(2500ms);
  host.attaching_time = 6s;
  host.Reload();
  host.Run(5min);
  EXPECT_EQ(host.Health(), "....");
  EXPECT_TRUE(host.ever_faulty.empty());
}

TEST(Supervisor, AfterADriverUpgradeTheOnlyProbeThatWorksOutlivesAStall) {
  FakeProbeHost host(4);
  host.Run(2500ms);
  host.driver = DriverState::kMismatch;
  host.Stall(1min);
  host.Run(62s);
  EXPECT_EQ(host.Health(), "....");
  EXPECT_EQ(host.Driver(), DriverState::kMismatch);
}

TEST(Supervisor, ACrashIsNotBlamedOnOthersThoughTheDriverIsSlowToOpen) {
  FakeProbeHost host(4);
  host.opening_time = 2s;
  host.Run(4500ms);
  host.gpus[3] = Behaviour::kCrashes;
  host.Run(1min);
  EXPECT_EQ(host.ever_faulty, std::set{3});
}

TEST(Supervisor, AnAbsentDriverIsRetriedButNotInATightLoop) {
  FakeProbeHost host(2);
  host.driver = DriverState::kAbsent;
  host.Run(80s);
  EXPECT_EQ(host.Driver(), DriverState::kAbsent);
  EXPECT_LT(host.starts, 20);
  host.driver = DriverState::kOk;
  host.Run(9s);
  EXPECT_EQ(host.Health(), "..");
}

TEST(Supervisor, APauseOfTheAgentIsNotBlamedOnTheGpus) {
  FakeProbeHost host(2);
  host.Run(2500ms);
  host.Pause(1min);
  host.Run(1s);
  EXPECT_TRUE(host.ever_faulty.empty());
  EXPECT_EQ(host.starts, 1);
}

TEST(Supervisor, AProbeThatNumbersTheGpusDifferentlyCannotListAGpuTwice) {
  FakeProbeHost host(3);
  host.gpus[0] = Behaviour::kCrashes;
  host.Run(2s);
  EXPECT_EQ(host.Names(), "?12");
  host.rotation = 1;
  host.gpus[0] = Behaviour::kWorks;
  host.Run(4s);
  EXPECT_EQ(host.Names(), "120");
}

TEST(Supervisor, RecoversFromRandomFaultsWithABoundedNumberOfProbes) {
  for (unsigned seed = 1; seed <= 30; ++seed) {
    std::mt19937 random(seed);
    FakeProbeHost host(4);
    host.hangs_are_unkillable = seed % 2 == 0;
    for (int event = 0; event < 40; ++event) {
      const auto pick = static_cast<int>(random() % 10);
      host.gpus[random() % 4] = pick < 5 ? static_cast<Behaviour>(pick) : Behaviour::kWorks;
      const std::array states{DriverState::kUnresponsive, DriverState::kNotLoaded};
      host.driver = pick >= 8 ? states[pick - 8] : DriverState::kOk;
      host.Run(std::chrono::milliseconds(random() % 8000));
    }
    std::ranges::fill(host.gpus, Behaviour::kWorks);
    host.driver = DriverState::kOk;
    host.Run(45s);
    EXPECT_EQ(host.Health(), "....") << "seed " << seed;
    host.Run(11min);
    EXPECT_EQ(host.Alive(), 1) << "seed " << seed;
    EXPECT_LE(host.max_alive, 4 + Supervisor::kSpareProbes) << "seed " << seed;
  }
}

}  // namespace
}  // namespace gpuward::agent
