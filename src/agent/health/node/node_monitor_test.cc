#include "agent/health/node/node_monitor.h"

#include <fmt/core.h>
#include <gtest/gtest.h>

#include "agent/health/monitor.h"

namespace gpuward::agent {
namespace {

using namespace std::chrono_literals;
using Lines = std::vector<std::string>;

PortReading Port(bool active, std::optional<std::int64_t> link_downed = 0,
                 std::string name = "mlx5_0/1", std::string address = "0000:1a:00.0") {
  return {std::move(name), std::move(address), active, active ? "ACTIVE" : "DOWN", link_downed};
}

/// A node with one idle NVIDIA GPU, which booted a day ago.
class NodeMonitorTest : public testing::Test {
 protected:
  void SetUp() override { Start({}, "boot"); }

  void Start(NodeHealthRecord stored, const std::string& boot_id) {
    monitor = std::make_unique<HealthMonitor>(std::move(stored), boot_id, Lines());
    monitor->NodeItself().SetChecksPorts(true);
    monitor->NodeItself().SetVendorQueries({.is_detached = [this](Vendor) { return detached; },
                                            .survey_cards = [this] { return cards; }});
  }
  void Restart() { Start(monitor->Record(), monitor->Record().boot_id); }
  void Reboot() {
    Start(monitor->Record(), monitor->Record().boot_id + "+");
    now = 30s;
  }

  /// Runs a round after `delay`, and returns the node's findings as "CODE SEVERITY".
  Lines Round(std::chrono::nanoseconds delay = 1s) {
    now += delay;
    wall += delay;
    node = {.name = "gpu01", .ready = true, .time = wall, .taken_at = now};
    node.drivers = {{Vendor::kNvidia, driver}};
    for (const Vendor vendor : gpus) {
      Gpu& gpu = node.gpus.emplace_back(vendor, 0);
      gpu.identity.uuid = gpu.identity.pci_address = EnumName(vendor);
      gpu.sample.readings[Metric::kRunningProcesses] = 0;
    }
    for (const Event& event : monitor->Annotate(node)) {
      events.push_back(fmt::format("{} {}, then {}{}{}", EnumName(event.kind), event.reason.code,
                                   EnumName(event.health), event.detail.empty() ? "" : ": ",
                                   event.detail));
    }
    Lines findings;
    for (const HealthReason& finding : node.findings)
      findings.push_back(fmt::format("{} {}", finding.code, EnumName(finding.severity)));
    return findings;
  }

  Lines Scan(std::vector<PortReading> ports, std::chrono::nanoseconds delay = 5s) {
    monitor->NodeItself().OnPortScan({std::move(ports)});
    return Round(delay);
  }

  void Hold(Health severity, std::optional<std::chrono::nanoseconds> clears_at) {
    NodeHealthRecord record = monitor->Record();
    record.host.held_findings.push_back({{"sxid_20034", "", "", {}, severity}, clears_at});
    Start(record, record.boot_id);
  }

  std::unique_ptr<HealthMonitor> monitor;
  std::chrono::nanoseconds now = 24h;
  WallTime wall{1000h};
  DriverState driver = DriverState::kOk;
  std::vector<Vendor> gpus{Vendor::kNvidia};
  bool detached = false;
  std::vector<SurveyedCard> cards{{Vendor::kNvidia, "nvidia"}};
  Node node;
  Lines events;
  const Lines none;
  const Lines port_warning{"port_down:mlx5_0/1 warning"};
  const Lines port_failed{"port_down:mlx5_0/1 failed"};
  const Lines flapping{"port_flapping:mlx5_0/1 warning"};
  const Lines driver_failed{"driver_unusable failed"};
};

TEST_F(NodeMonitorTest, APortThatWasNeverActiveIsNoFault) {
  EXPECT_EQ(Scan({Port(false, 0)}), none);
  EXPECT_EQ(Scan({Port(false, 9)}, 1h), none);
  EXPECT_TRUE(node.network_ports.empty());
}

TEST_F(NodeMonitorTest, ADownPortWarnsAtOnceAndWithholdsTheGpusAfterFourMinutes) {
  Scan({Port(true)});
  EXPECT_EQ(Scan({Port(false, 1)}), port_warning);
  EXPECT_EQ(Scan({Port(false, 1)}, 239s), port_warning);
  EXPECT_EQ(node.gpus[0].allocation, Allocation::kUnallocated);
  EXPECT_EQ(Round(1s), port_failed);
  EXPECT_EQ(node.gpus[0].allocation, Allocation::kUnavailable);
  EXPECT_EQ(node.gpus[0].health, Health::kOk);
  EXPECT_EQ(Scan({Port(true, 1)}), none);
  EXPECT_EQ(events, (Lines{"raised port_down:mlx5_0/1, then warning",
                           "raised port_down:mlx5_0/1, then failed",
                           "cleared port_down:mlx5_0/1, then ok: the checks no longer find it"}));
}

TEST_F(NodeMonitorTest, AfterARebootAPortHasFiveMinutesToComeUp) {
  Scan({Port(true)});
  Reboot();
  EXPECT_EQ(Scan({}), none);
  EXPECT_EQ(Scan({Port(false)}, 4min), none);
  EXPECT_EQ(Scan({Port(false)}, 30s), port_warning);
}

TEST_F(NodeMonitorTest, NeitherARestartNorARebootReturnsANodeWithADeadPortToService) {
  Scan({Port(true)});
  Scan({Port(false)});
  ASSERT_EQ(Round(4min), port_failed);
  events.clear();
  Restart();
  EXPECT_EQ(Round(), port_failed);
  EXPECT_EQ(Scan({Port(false)}), port_failed);
  Reboot();
  EXPECT_EQ(Scan({Port(false)}), port_failed);
  EXPECT_EQ(events, none);
  EXPECT_EQ(Scan({Port(true)}), none);
}

TEST_F(NodeMonitorTest, AnAcceptedPortIsExpectedAgainOnlyOnceItIsActive) {
  const PortReading other = Port(true, 0, "mlx5_1/1", "0000:2a:00.0");
  Scan({Port(true), other});
  Scan({Port(false), other});
  monitor->AcceptPorts("accepted");
  EXPECT_EQ(Scan({Port(false), other}), none);
  EXPECT_EQ(events.back(), "cleared port_down:mlx5_0/1, then ok: accepted");
  EXPECT_EQ(node.network_ports, (std::vector<NetworkPort>{{"mlx5_1/1", true}}));
  Scan({Port(true), other});
  EXPECT_EQ(Scan({Port(false), other}), port_warning);
}

TEST_F(NodeMonitorTest, ARenamedOrMovedAdapterIsNoFault) {
  Scan({Port(true)});
  EXPECT_EQ(Scan({Port(true, 0, "ibp26s0/1")}), none);
  EXPECT_EQ(Scan({Port(true, 0, "ibp26s0/1", "0101:00:00.0")}), none);
  EXPECT_EQ(node.network_ports, (std::vector<NetworkPort>{{"ibp26s0/1", true}}));
}

TEST_F(NodeMonitorTest, AMissingAdapterIsFoundAlthoughAnotherHasTakenItsName) {
  Scan({Port(true), Port(true, 0, "mlx5_1/1", "0000:2a:00.0")});
  EXPECT_EQ(Scan({Port(true, 0, "mlx5_0/1", "0000:2a:00.0")}), port_warning);
  EXPECT_TRUE(node.findings[0].message.contains("0000:1a:00.0 is gone"));
}

TEST_F(NodeMonitorTest, AnAdapterThatWasGivenAwayIsNoFault) {
  Scan({Port(true)});
  monitor->NodeItself().OnPortScan({.in_use_elsewhere = {"0000:1a:00.0"}});
  EXPECT_EQ(Round(1h), none);
}

TEST_F(NodeMonitorTest, AnInterfaceThatIsSwitchedOffOrMovedIsOnlyANotice) {
  for (int downs = 0; downs < 4; ++downs) {
    PortReading port = Port(true, downs);
    EXPECT_EQ(Scan({port}), none);
    port = Port(false, downs + 1);
    port.interface = PortInterface::kSwitchedOff;
    Scan({port});
    EXPECT_EQ(Round(5min), Lines{"port_down:mlx5_0/1 ok"});
  }
}

TEST_F(NodeMonitorTest, TheCounterShowsFlapsBetweenScans) {
  EXPECT_EQ(Scan({Port(true, 40)}), none);
  EXPECT_EQ(Scan({Port(true, 42)}), none);
  EXPECT_EQ(Scan({Port(true, 0)}), none);  // Somebody has reset the counter.
  EXPECT_EQ(Scan({Port(true, 1)}), flapping);
  EXPECT_EQ(Scan({Port(true, 1)}, 9min), flapping);
  EXPECT_EQ(Scan({Port(true, 1)}, 1min), none);
}

TEST_F(NodeMonitorTest, RareDropsAreNoFlapping) {
  for (int downs = 0; downs < 6; ++downs) EXPECT_EQ(Scan({Port(true, downs)}, 31min), none);
}

TEST_F(NodeMonitorTest, ADropThatBothTheStateAndTheCounterShowCountsOnce) {
  for (int downs = 0; downs < 2; ++downs) {
    Scan({Port(true, downs)});
    Scan({Port(false, downs)});
  }
  EXPECT_EQ(Scan({Port(true, 2)}), none);
}

TEST_F(NodeMonitorTest, LongAndShortDropsAddUp) {
  Scan({Port(true, 0)});
  Scan({Port(false, std::nullopt)});
  EXPECT_EQ(Scan({Port(true, 1)}), none);
  EXPECT_EQ(Scan({Port(true, 3)}), flapping);
}

TEST_F(NodeMonitorTest, APortWhoseCounterIsMissingOrFullFlapsToo) {
  for (const std::optional<std::int64_t> counter : {std::optional<std::int64_t>(), {255}}) {
    Start({}, "boot");
    for (int downs = 0; downs < 3; ++downs) {
      EXPECT_EQ(Scan({Port(true, counter)}), none);
      Scan({Port(false, counter)});
    }
    EXPECT_EQ(Scan({Port(true, counter)}), flapping);
  }
}

TEST_F(NodeMonitorTest, SwitchingThePortsOffClearsTheirFindings) {
  Scan({Port(true)});
  ASSERT_EQ(Scan({Port(false, 3)}).size(), 2U);
  monitor->NodeItself().SetChecksPorts(false);
  EXPECT_EQ(Round(), none);
  EXPECT_TRUE(node.network_ports.empty());
}

TEST_F(NodeMonitorTest, AFatalFindingOutlivesARestartButNotARebootOrAClear) {
  const Lines fatal{"sxid_20034 failed"};
  Hold(Health::kFailed, {});
  EXPECT_EQ(Round(), fatal);
  Restart();
  EXPECT_EQ(Round(48h), fatal);
  Reboot();
  EXPECT_EQ(Round(), none);
  Hold(Health::kFailed, {});
  Round();
  monitor->ClearNode("ada has cleared it");
  EXPECT_EQ(Round(), none);
  EXPECT_EQ(events, (Lines{"cleared sxid_20034, then ok: the node has rebooted",
                           "cleared sxid_20034, then ok: ada has cleared it"}));
}

TEST_F(NodeMonitorTest, ATemporaryFindingExpires) {
  Hold(Health::kWarning, now + 10min);
  EXPECT_EQ(Round(9min), Lines{"sxid_20034 warning"});
  EXPECT_EQ(Round(1min), none);
}

TEST_F(NodeMonitorTest, AMismatchFailsTheNodeUnlessAnotherVendorsGpusWork) {
  driver = DriverState::kMismatch;
  EXPECT_EQ(Round(), driver_failed);
  gpus = {};
  EXPECT_EQ(Round(), driver_failed);
  gpus = {Vendor::kAmd};
  EXPECT_EQ(Round(), Lines{"driver_unusable warning"});
  driver = DriverState::kOk;
  EXPECT_EQ(Round(), none);
}

TEST_F(NodeMonitorTest, ANodeWithoutTheVendorsCardsNeedsNoDriver) {
  gpus = {};
  cards = {};
  for (const DriverState state : {DriverState::kAbsent, DriverState::kNotLoaded,
                                  DriverState::kNotPermitted, DriverState::kError}) {
    driver = state;
    Round();
    EXPECT_EQ(Round(1h), none);
  }
  driver = DriverState::kAbsent;
  cards = {{Vendor::kNvidia}};
  EXPECT_EQ(Round(1min), driver_failed);
}

TEST_F(NodeMonitorTest, AnIntegratedGpuKeepsOnlyALaptopWithAnUnloadedDriverInService) {
  cards.push_back({.vendor = Vendor::kIntel, .address = "intel", .integrated = true});
  gpus = {Vendor::kIntel};
  driver = DriverState::kMismatch;
  EXPECT_EQ(Round(), driver_failed);
  driver = DriverState::kNotLoaded;
  EXPECT_EQ(Round(), Lines{"driver_unusable warning"});
  gpus = {Vendor::kNvidia, Vendor::kIntel};
  EXPECT_EQ(Round(), driver_failed);
}

TEST_F(NodeMonitorTest, ANodeThatStaysInServiceHandsOutNoGpuOfTheUnusableDriver) {
  gpus = {Vendor::kNvidia, Vendor::kAmd};
  driver = DriverState::kMismatch;
  EXPECT_EQ(Round(), Lines{"driver_unusable warning"});
  EXPECT_EQ(node.gpus[0].health, Health::kFailed);
  EXPECT_EQ(node.gpus[0].allocation, Allocation::kUnavailable);
  EXPECT_EQ(node.gpus[1].allocation, Allocation::kUnallocated);
  driver = DriverState::kOk;
  EXPECT_EQ(Round(), none);
  EXPECT_EQ(node.gpus[0].allocation, Allocation::kUnallocated);
}

TEST_F(NodeMonitorTest, ADisplayCardNeedsOnlyADriverThatWasInstalled) {
  gpus = {};
  cards[0].drives_displays = true;
  driver = DriverState::kAbsent;
  EXPECT_EQ(Round(), none);
  driver = DriverState::kNotLoaded;
  EXPECT_EQ(Round(), driver_failed);
}

TEST_F(NodeMonitorTest, AMismatchIsNoFaultIfNoneOfTheCardsOnTheBusIsWanted) {
  gpus = {};
  cards[0].is_wanted = false;
  driver = DriverState::kMismatch;
  EXPECT_EQ(Round(), none);
  cards = {};
  EXPECT_EQ(Round(1min), driver_failed);
}

TEST_F(NodeMonitorTest, ComputeCardsThatNoDriverHasTakenFailANodeWithoutOtherGpus) {
  const SurveyedCard unbound{Vendor::kAmd, "0000:05:00.0"};
  cards = {unbound};
  EXPECT_EQ(Round(), none);
  gpus = {};
  driver = DriverState::kAbsent;
  Reboot();
  EXPECT_EQ(Round(), none);
  EXPECT_EQ(Round(2min), driver_failed);

  for (const SurveyedCard& harmless :
       {SurveyedCard{.vendor = Vendor::kAmd, .is_wanted = false},
        SurveyedCard{.vendor = Vendor::kAmd, .has_driver = true},
        SurveyedCard{.vendor = Vendor::kAmd, .drives_displays = true},
        SurveyedCard{.vendor = Vendor::kAmd, .integrated = true}}) {
    cards = {harmless};
    EXPECT_EQ(Round(1min), none);
  }
}

TEST_F(NodeMonitorTest, ADriverHasTimeToLoadAndToOpen) {
  Reboot();
  driver = DriverState::kNotLoaded;
  EXPECT_EQ(Round(89s), none);
  EXPECT_EQ(Round(1s), driver_failed);
  driver = DriverState::kOk;
  Round();
  driver = DriverState::kUnresponsive;
  Round();
  EXPECT_EQ(Round(59s), none);
  EXPECT_EQ(Round(1s), driver_failed);
}

TEST_F(NodeMonitorTest, AStartingOrDetachedDriverNeitherRaisesNorClearsTheFinding) {
  driver = DriverState::kError;
  detached = true;
  Round();
  EXPECT_EQ(Round(1h), none);
  detached = false;
  EXPECT_EQ(Round(), none);
  EXPECT_EQ(Round(5s), driver_failed);
  Restart();
  driver = DriverState::kStarting;
  EXPECT_EQ(Round(), driver_failed);
  EXPECT_EQ(events, Lines{"raised driver_unusable, then failed"});
}

}  // namespace
}  // namespace gpuward::agent
