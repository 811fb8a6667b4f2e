#include "agent/health/repeat_offenders.h"

#include <gmock/gmock.h>

#include "agent/health/monitor.h"

namespace gpuward::agent {
namespace {

using namespace std::chrono_literals;
using std::chrono::days;
using testing::ContainsRegex;

class RepeatOffendersTest : public testing::Test {
 protected:
  RepeatOffendersTest() {
    for (int index = 0; index < 3; ++index) {
      gpus.push_back({.index = index, .identity = {"GPU-" + std::to_string(index), "H100"}});
      records.push_back({.identity = gpus.back().identity});
      Mend(index);
    }
  }

  void Round(std::chrono::seconds later = 1s) {
    node.time += later;
    node.gpus = gpus;
    for (std::size_t i = 0; i < gpus.size(); ++i) {
      for (const HeldFinding& held : records[i].boot.held_findings)
        AddReason(node.gpus[i], held.reason);
      TrackFatalFaults(node, node.gpus[i], records[i], stored, i == 0 ? elsewhere : CardFaults());
    }
  }

  /// Adds a fatal finding that stays until a reset, as an Xid's does.
  void Hold(int index, std::string code) {
    records[index].boot.held_findings.push_back(
        {{std::move(code), "", "", node.time + 1ms, Health::kFailed}});
  }

  /// Gives the GPU a finding that lasts as long as its cause.
  void Show(int index, std::string code, bool is_up = false) {
    gpus[index].reasons = {{std::move(code), "", "", node.time, Health::kLost}};
    if (!is_up) gpus[index].sample = {};
  }

  void Mend(int index) {
    records[index].boot = {};
    gpus[index].reasons.clear();
    gpus[index].sample.readings[Metric::kPower] = 100;
  }

  void FailAndRecover(std::chrono::seconds then_wait = 1h) {
    Hold(0, "xid_79");
    Round();
    Mend(0);
    Round(then_wait);
  }

  std::size_t Count(int index = 0) const { return records[index].fatal_faults.size(); }
  bool IsOffender() const { return HasReason(node.gpus[0], "repeat_offender"); }

  std::vector<Gpu> gpus;
  NodeHealthRecord stored;
  CardFaults elsewhere;  // What the server has said about the first GPU.
  std::vector<GpuHealthRecord>& records = stored.gpus;
  Node node{.name = "gpu01", .ready = true, .time = WallTime(days(20'000))};
};

TEST_F(RepeatOffendersTest, TheThirdFaultKeepsTheCardFailedUntilItIsGivenANewStart) {
  for (int fault = 0; fault < 2; ++fault) {
    FailAndRecover(days(14));
    GiveNewStart(records[0], elsewhere, node.time);
    EXPECT_FALSE(IsOffender());
  }
  FailAndRecover(days(100));
  ASSERT_TRUE(IsOffender());
  EXPECT_EQ(node.gpus[0].health, Health::kFailed);
  EXPECT_THAT(node.gpus[0].reasons[0].message, ContainsRegex("(xid_79 at 202.*){3}"));
  FailAndRecover();
  EXPECT_TRUE(IsOffender());

  GiveNewStart(records[0], elsewhere, node.time);
  FailAndRecover();
  FailAndRecover();
  EXPECT_FALSE(IsOffender());
}

TEST_F(RepeatOffendersTest, FaultsThatAreSpreadOverMoreThanThirtyDaysDoNotAddUp) {
  for (int fault = 0; fault < 5; ++fault) FailAndRecover(days(15));
  EXPECT_FALSE(IsOffender());
}

TEST_F(RepeatOffendersTest, FaultsElsewhereAddToTheCardsOwnAndCanBeTakenBack) {
  elsewhere.faults = {{node.time - days(31), "xid_48"}, {node.time - days(2), "xid_48"}};
  FailAndRecover();
  EXPECT_FALSE(IsOffender());
  elsewhere.faults.push_back({node.time - days(1), "xid_95"});
  Round();
  EXPECT_TRUE(IsOffender());
  EXPECT_EQ(Count(), 1);
  elsewhere.faults.clear();
  Round();
  EXPECT_FALSE(IsOffender());
}

TEST_F(RepeatOffendersTest, ANewStartElsewhereExcusesOnlyTheFaultsBeforeIt) {
  for (int fault = 0; fault < 3; ++fault) FailAndRecover();
  elsewhere.new_start_at = node.time;
  for (int fault = 0; fault < 2; ++fault) FailAndRecover();
  EXPECT_FALSE(IsOffender());
  FailAndRecover();
  EXPECT_TRUE(IsOffender());
}

TEST_F(RepeatOffendersTest, AnOffenderStaysOneHoweverManyRareFaultsFollow) {
  for (int fault = 0; fault < 3; ++fault) FailAndRecover();
  for (std::size_t fault = 0; fault < kMaxFatalFaults; ++fault) FailAndRecover(days(31));
  EXPECT_EQ(Count(), kMaxFatalFaults);
  EXPECT_TRUE(IsOffender());
}

TEST_F(RepeatOffendersTest, FaultsCountAfterANewStartEvenIfTheClockIsSetBack) {
  for (int fault = 0; fault < 3; ++fault) FailAndRecover();
  GiveNewStart(records[0], elsewhere, node.time);
  Round(-days(365));
  for (int fault = 0; fault < 2; ++fault) FailAndRecover();
  EXPECT_FALSE(IsOffender());
  FailAndRecover();
  EXPECT_TRUE(IsOffender());
}

TEST_F(RepeatOffendersTest, AFaultCountsOnceHoweverManyFindingsItRaisesAndHoweverLongItLasts) {
  Hold(0, "xid_79");
  Round();
  Hold(0, "xid_154");
  Show(0, "off_the_bus");
  Round();
  Show(0, "vanished");
  Round(1h);
  for (int reboot = 0; reboot < 3; ++reboot) {
    records[0].boot = {};
    Show(0, "vanished");
    Round(1h);
    Show(0, "not_in_driver");
    Hold(0, "xid_143");
    Round();
  }
  EXPECT_EQ(Count(), 1);
}

TEST_F(RepeatOffendersTest, AnXidRightAfterARebootIsANewFaultIfTheGpuCameUp) {
  for (int boot = 0; boot < 3; ++boot) {
    Mend(0);
    Hold(0, "xid_79");
    Round(1h);
  }
  EXPECT_TRUE(IsOffender());
}

TEST_F(RepeatOffendersTest, AMissingReadingIsNoRecovery) {
  for (int gap = 0; gap < 3; ++gap) {
    Show(0, "reset_required", true);
    Round();
    Mend(0);
    gpus[0].sample.readings[Metric::kRecoveryAction] = Absent(Missing::kError);
    Round(1h);
  }
  EXPECT_EQ(Count(), 1);
}

TEST_F(RepeatOffendersTest, AFaultThatTheLogReplaysCountsOnce) {
  Hold(0, "xid_48");
  const auto replayed = records[0].boot.held_findings;
  Round();
  Mend(0);
  Round(1h);
  records[0].boot.held_findings = replayed;
  Round();
  EXPECT_EQ(Count(), 1);
}

TEST_F(RepeatOffendersTest, CausesThatAreNotTheCardsDoNotCount) {
  for (const char* code : {"vanished", "driver_unavailable", "driver_error", "not_permitted",
                           "no_answer", "fabric_not_started", "threshold_temperature_celsius"}) {
    Show(0, code);
    Round();
    Mend(0);
    Round(1h);
  }
  Hold(0, "xid_54");
  gpus[1].vendor = Vendor::kAmd;  // This is how an AMD card shows that its driver was unbound.
  Show(1, "off_the_bus");
  Round();
  EXPECT_EQ(Count(0) + Count(1), 0);
}

TEST_F(RepeatOffendersTest, AFaultOfAllGpusAtOnceIsTakenBack) {
  FailAndRecover();
  for (int index = 0; index < 3; ++index) {
    Hold(index, "xid_119");
    Round(5s);
  }
  EXPECT_EQ(Count(0), 1);
  EXPECT_EQ(Count(1) + Count(2), 0);
}

TEST_F(RepeatOffendersTest, ALinkErrorCountsOnlyIfNothingElseFailedWithIt) {
  Hold(0, "xid_74");
  Hold(1, "xid_79");
  Hold(2, "xid_154");
  Round();
  EXPECT_EQ(Count(1), 1);
  EXPECT_EQ(Count(0) + Count(2), 0);

  Mend(0);
  Round(1h);
  Hold(0, "xid_74");
  Round();
  EXPECT_EQ(Count(0), 1);
  stored.host.held_findings = {{{"sxid_20034", "", "", node.time, Health::kFailed}}};
  Round();
  EXPECT_EQ(Count(0), 0);
}

TEST_F(RepeatOffendersTest, TheMonitorBlamesNoCardForALinkErrorThatASwitchHasCaused) {
  Hold(0, "xid_74");
  stored.boot_id = "boot";
  stored.host.held_findings = {{{"sxid_20034", "", "", node.time, Health::kFailed}}};
  HealthMonitor monitor(stored, "boot", {});
  node.gpus = gpus;
  monitor.Annotate(node);
  EXPECT_EQ(monitor.Record().gpus[0].ongoing_faults.size(), 1);
  EXPECT_THAT(monitor.Record().gpus[0].fatal_faults, testing::IsEmpty());
}

TEST_F(RepeatOffendersTest, ADriverThatGivesUpAtEachStartMakesNoOffender) {
  for (int boot = 0; boot < 3; ++boot) {
    Mend(0);
    Hold(0, "wedged_at_start");
    Round(1h);
  }
  EXPECT_EQ(Count(), 0);
}

TEST_F(RepeatOffendersTest, TheRecordSurvivesAResetARebootAndTheCardsRemoval) {
  for (int fault = 0; fault < 3; ++fault) FailAndRecover();
  HealthMonitor monitor({.boot_id = "before", .gpus = records}, "after", {});
  const auto annotate = [&](std::size_t first_gpu) {
    node.gpus.assign(gpus.begin() + static_cast<std::ptrdiff_t>(first_gpu), gpus.end());
    monitor.Annotate(node);
  };
  monitor.Forget("GPU-0", "it was removed");
  annotate(1);
  ASSERT_EQ(monitor.Record().removed.size(), 1);
  annotate(0);
  monitor.Clear("GPU-0", "it was reset");
  annotate(0);
  EXPECT_TRUE(IsOffender());
  monitor.ClearLastingFindings("GPU-0");
  annotate(0);
  EXPECT_FALSE(IsOffender());
}

}  // namespace
}  // namespace gpuward::agent
