#include "probe/gpu_reader.h"

#include <gmock/gmock.h>
#include <gtest/gtest.h>

namespace gpuward::probe {
namespace {

using namespace std::chrono_literals;

struct Script {
  Identity identity{"GPU-1"};
  std::vector<ReadPace> rounds;
  std::optional<GpuFault> fault;
};

class ScriptedDevice final : public VendorDevice {
 public:
  explicit ScriptedDevice(Script& script) : script_(script) {}
  const Identity& Identify() const override { return script_.identity; }
  std::expected<void, GpuFault> Read(const RoundPlan& round, Sample& sample) override {
    script_.rounds.push_back(round.slowest);
    round.Read(sample.readings, Metric::kFanSpeed, [&] { return Reading(script_.rounds.size()); });
    if (script_.fault) return std::unexpected(*script_.fault);
    return {};
  }

 private:
  Script& script_;
};

struct ScriptedDriver final : VendorDriver {
  GpuList ListGpus() override { return {}; }
  std::expected<std::unique_ptr<VendorDevice>, GpuFault> Open(int) override {
    return std::make_unique<ScriptedDevice>(script);
  }
  PcieDistance DistanceBetween(int, int) override { return {}; }
  Script script;
};

class GpuReaderTest : public testing::Test {
 protected:
  Reading FanAt(std::chrono::milliseconds now, CollectorSet disabled = {}) {
    return reader.Read(disabled, now).sample.value().readings[Metric::kFanSpeed];
  }
  ScriptedDriver driver;
  GpuReader reader{driver, 0};
};

TEST_F(GpuReaderTest, SlowValuesAreReadAtTheirPaceAndKeptBetween) {
  reader.Identify();
  EXPECT_EQ(FanAt(100s), 1);
  EXPECT_EQ(FanAt(104s), 1);
  EXPECT_EQ(FanAt(104'990ms), 3);
  EXPECT_EQ(FanAt(160s), 4);
  EXPECT_THAT(driver.script.rounds,
              testing::ElementsAre(ReadPace::kEveryMinute, ReadPace::kEveryRound,
                                   ReadPace::kEvery5Seconds, ReadPace::kEveryMinute));
}

TEST_F(GpuReaderTest, SwitchingACollectorTakesEffectAtOnce) {
  CollectorSet no_fans;
  no_fans.Add(Collector::kFans);
  reader.Identify();
  EXPECT_EQ(FanAt(100s), 1);
  EXPECT_EQ(FanAt(101s, no_fans), Absent(Missing::kDisabled));
  EXPECT_EQ(FanAt(102s), 3);
}

TEST_F(GpuReaderTest, AfterAFaultTheGpuIsIdentifiedBeforeItIsRead) {
  reader.Identify();
  driver.script.fault = GpuFault{FaultKind::kLost};
  EXPECT_EQ(reader.Read({}, 100s), (wire::GpuReply{.fault = driver.script.fault}));
  EXPECT_EQ(reader.Read({}, 101s), (wire::GpuReply{.identity = driver.script.identity}));
}

TEST_F(GpuReaderTest, AGpuWithNoUuidGetsOneFromItsPciAddressAndIds) {
  driver.script.identity = {.uuid = "", .pci_address = "0001:1a:00.0", .pci_id = "10de:2330"};
  EXPECT_EQ(reader.Identify().identity.value().uuid, "GPU-10de2330-0000-0000-0000-00000011a000");
}

}  // namespace
}  // namespace gpuward::probe
