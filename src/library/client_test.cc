#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include <atomic>
#include <cmath>
#include <filesystem>
#include <fstream>
#include <thread>

#include <gtest/gtest.h>
#include <rapidcheck/gtest.h>

#include "base/system/file.h"
#include "base/time/clock.h"
#include "gpuward/gpuward.hpp"
#include "model/catalogue/catalogue.h"
#include "wire/snapshot/codec.h"
#include "wire/snapshot/generation.h"

namespace gpuward {
namespace {

using namespace std::chrono_literals;

Node NodeWithPower(double watts) {
  Readings readings;
  readings[Metric::kPower] = readings[Metric::kEnergy] = watts;
  readings[Metric::kMemoryUsed] = 7;
  readings[Metric::kUtilization] = Absent(Missing::kNotPermitted);
  const Sample sample{.read_at = SinceBoot() - 2s,
                      .readings = readings,
                      .partitions = {{"MIG-1", "2g.20gb", 3, 0, readings}, {"MIG-2", "1g.10gb", 9}},
                      .processes = {{42, 1, "MIG-2", 1e9, {}, "python"}},
                      .attributes = {{"serial", "123"}},
                      .memory_samples = {{SinceBoot() - 3s, "MIG-1", 9.0}}};
  return {.name = "gpu01",
          .ready = true,
          .boot_id = BootId(),
          .taken_at = SinceBoot(),
          .max_age = 1h,
          .drivers = {{Vendor::kNvidia, DriverState::kOk, "590.1"}},
          .gpus = {{Vendor::kNvidia, 0, 0, {"GPU-1", "H100"}, sample}}};
}

/// A temporary runtime directory, into which a test publishes snapshots as the agent does.
class FakeAgent {
 public:
  FakeAgent() {
    EXPECT_NE(mkdtemp(directory.data()), nullptr);
    mkdir((directory + wire::kPublicDirectory).c_str(), 0755);
    generation_ = wire::MapGeneration(directory + wire::kGenerationFile).value();
  }
  FakeAgent(const FakeAgent&) = delete;
  FakeAgent& operator=(const FakeAgent&) = delete;
  ~FakeAgent() {
    std::error_code ignored;
    std::filesystem::remove_all(directory, ignored);
  }

  void Publish(std::string_view bytes, const char* file = wire::kPublicFile) {
    std::ofstream(directory + "/draft", std::ios::binary) << bytes;
    std::filesystem::rename(directory + "/draft", directory + file);
    ++generation_->count;
  }
  void Publish(const Node& node, const char* file = wire::kPublicFile) {
    Publish(wire::Encode(node), file);
  }

  Client Open(unsigned flags = 0) const { return Client(directory.c_str(), flags); }

  std::string directory = testing::TempDir() + "gpuward-XXXXXX";

 private:
  std::shared_ptr<wire::Generation> generation_;
};

double WattsIn(const Snapshot& snapshot) {
  return gpuward_read(snapshot.Gpus()[0], GPUWARD_POWER_WATTS).value;
}

/// Follows every pointer of the device, so that an invalid pointer crashes the test.
std::size_t Walk(const gpuward_device* device) {
  std::size_t size = std::strlen(gpuward_text(device, "serial"));
  for (const char* text :
       {device->uuid, device->profile, device->vendor, device->name, device->pci_address,
        device->pci_id, device->health, device->compute_mode})
    size += std::strlen(text);
  for (int metric = -1; metric < 200; ++metric) {
    const gpuward_reading reading = gpuward_read(device, metric);
    EXPECT_EQ(reading.status == GPUWARD_OK, std::isfinite(reading.value));
  }
  for (const gpuward_process* process : ProcessesOn(device)) size += std::strlen(process->name);
  for (const gpuward_device* partition : PartitionsOf(device)) size += Walk(partition);
  return size;
}

TEST(Library, ReturnsValuesWithTheirAgeOrWhyTheyAreMissing) {
  FakeAgent agent;
  agent.Publish(NodeWithPower(250));
  const Snapshot snapshot = agent.Open().Acquire();
  ASSERT_EQ(snapshot->status, GPUWARD_OK);
  const gpuward_device* gpu = snapshot.Gpus()[0];
  EXPECT_EQ(WattsIn(snapshot), 250);
  EXPECT_GE(gpuward_read(gpu, GPUWARD_POWER_WATTS).age_seconds, 2);
  EXPECT_EQ(gpuward_read(gpu, GPUWARD_UTILIZATION_RATIO).status, GPUWARD_NOT_PERMITTED);
  EXPECT_EQ(gpuward_read(gpu, GPUWARD_TEMPERATURE_CELSIUS).status, GPUWARD_NOT_SUPPORTED);

  ASSERT_EQ(snapshot.Visible().size(), 2);
  const gpuward_device* instance = snapshot.Visible()[0];
  EXPECT_EQ(instance->parent, gpu);
  EXPECT_STREQ(instance->profile, "2g.20gb");
  EXPECT_STREQ(gpuward_text(instance, "serial"), "123");
  EXPECT_STREQ(gpuward_text(instance, "driver_version"), "590.1");
  ASSERT_EQ(std::pair(instance->glimpse_count, gpu->glimpse_count), std::pair(1UL, 0UL));
  EXPECT_EQ(instance->glimpses[0]->memory_used_bytes, 9);
}

TEST(Library, KnowsEveryMetricByItsKey) {
  for (const MetricInfo& metric : Catalogue()) {
    const int id = gpuward_find_metric(std::string(metric.key).c_str());
    EXPECT_EQ(id, std::to_underlying(metric.id));
    EXPECT_EQ(gpuward_metric_key(id), metric.key);
  }
  EXPECT_EQ(gpuward_find_metric("watts"), -1);
  EXPECT_STREQ(gpuward_metric_key(-1), "");
}

TEST(Library, DistinguishesTheReasonsForHavingNoReadings) {
  FakeAgent agent;
  const Client client = agent.Open();
  EXPECT_EQ(client.Acquire()->status, GPUWARD_NO_AGENT);
  const auto status_with = [&](auto change) {
    Node node = NodeWithPower(1);
    change(node);
    agent.Publish(node);
    return client.Acquire()->status;
  };
  EXPECT_EQ(status_with([](Node& n) { n.ready = false; }), GPUWARD_STARTING);
  EXPECT_EQ(status_with([](Node& n) { n.max_age = 0s; }), GPUWARD_NO_AGENT);
  EXPECT_EQ(status_with([](Node& n) { n.boot_id = "another"; }), GPUWARD_STALE);
  EXPECT_EQ(status_with([](Node& n) { n.max_age = 1ns; }), GPUWARD_STALE);
  const Snapshot stale = client.Acquire();
  EXPECT_STREQ(stale.Gpus()[0]->health, "unresponsive");
  EXPECT_EQ(gpuward_read(stale.Gpus()[0], GPUWARD_POWER_WATTS).status, GPUWARD_STALE);

  gpuward_set_disabled(1);
  EXPECT_EQ(status_with([](Node&) {}), GPUWARD_DISABLED);
  EXPECT_EQ(client.Acquire()->gpu_count, 0);
  gpuward_set_disabled(0);
  EXPECT_EQ(client.Acquire()->status, GPUWARD_OK);
}

TEST(Library, OneGpusOldSampleIsStaleInACurrentSnapshot) {
  FakeAgent agent;
  Node node = NodeWithPower(1);
  node.max_age = SinceBoot() / 4;
  node.gpus[0].sample.read_at = 1ns;
  agent.Publish(node);
  const Snapshot snapshot = agent.Open().Acquire();
  EXPECT_EQ(snapshot->status, GPUWARD_OK);
  EXPECT_EQ(gpuward_read(snapshot.Gpus()[0], GPUWARD_POWER_WATTS).status, GPUWARD_STALE);
}

TEST(Library, ASnapshotOutlivesNewerOnesAndItsClient) {
  FakeAgent agent;
  agent.Publish(NodeWithPower(1));
  std::optional client = agent.Open();
  const Snapshot first = client->Acquire();
  agent.Publish(NodeWithPower(2));
  const Snapshot second = client->Acquire();
  client.reset();
  EXPECT_EQ(std::pair(WattsIn(first), WattsIn(second)), std::pair(1.0, 2.0));
}

TEST(Library, ProcessesComeOnlyFromTheFullFileAndOnlyIfAskedFor) {
  FakeAgent agent;
  Node node = NodeWithPower(1);
  agent.Publish(node, wire::kFullFile);
  KeepProcessesOfUser(node, std::nullopt);
  agent.Publish(node);
  EXPECT_EQ(agent.Open().Acquire()->has_processes, 0);
  const Snapshot full = agent.Open(GPUWARD_WITH_PROCESSES).Acquire();
  ASSERT_EQ(full.Gpus()[0]->process_count, 1);
  EXPECT_EQ(full.Gpus()[0]->processes[0]->device, full.Visible()[1]);
  EXPECT_EQ(full.Visible()[0]->process_count, 0);

  agent.Publish("torn", wire::kFullFile);
  const Snapshot open = agent.Open(GPUWARD_WITH_PROCESSES).Acquire();
  EXPECT_EQ(std::pair(open->status, open->has_processes), std::pair(GPUWARD_OK, 0));
}

std::ptrdiff_t PublishedMappings(const FakeAgent& agent) {
  const std::string maps = ReadFile("/proc/self/maps", std::size_t{1} << 24).value();
  std::ptrdiff_t count = 0;
  for (std::size_t at = 0; (at = maps.find(agent.directory, at + 1)) != std::string::npos;) ++count;
  return count;
}

TEST(Library, ThreadsAndForksShareAClientAndNothingIsLeftMapped) {
  FakeAgent agent;
  agent.Publish(NodeWithPower(0));
  const std::ptrdiff_t before = PublishedMappings(agent);
  std::atomic<int> wrong = 0;
  {
    const Client client = agent.Open();
    const auto read_until = [&](const std::stop_token& stop) {
      for (double last = 0; !stop.stop_requested();) {
        const Snapshot snapshot = client.Acquire();
        const double watts = WattsIn(snapshot);
        const double joules = gpuward_read(snapshot.Visible()[0], GPUWARD_ENERGY_JOULES).value;
        wrong += watts == joules && watts >= std::exchange(last, watts) ? 0 : 1;
      }
    };
    const std::array readers{std::jthread(read_until), std::jthread(read_until),
                             std::jthread(read_until)};
    for (int round = 1; round <= 300; ++round) {
      agent.Publish(NodeWithPower(round));
      if (round % 30 != 0) continue;
      const pid_t child = fork();
      if (child == 0) _exit(WattsIn(client.Acquire()) == round ? 0 : 1);
      int status = -1;
      waitpid(child, &status, 0);
      EXPECT_EQ(status, 0);
    }
  }
  EXPECT_EQ(wrong, 0);
  EXPECT_EQ(PublishedMappings(agent), before);
}

TEST(Library, ReadsVersionOneAsItWasStored) {
  FakeAgent agent;
  agent.Publish(ReadFile(GPUWARD_SAMPLES "/snapshot-v1.bin", 1 << 20).value());
  const Snapshot snapshot = agent.Open().Acquire();
  ASSERT_EQ(std::pair(snapshot->status, snapshot->gpu_count), std::pair(GPUWARD_STALE, 2UL));
  EXPECT_STREQ(snapshot.Gpus()[0]->partitions[0]->uuid, "MIG-1");
  EXPECT_STREQ(snapshot.Gpus()[1]->health, "lost");
}

TEST(Library, AFileThatIsNotASnapshotIsDamaged) {
  FakeAgent agent;
  const Client client = agent.Open();
  const std::string whole = wire::Encode(NodeWithPower(1));
  for (std::size_t size = 0; size + 4 < whole.size(); size += 13) {
    agent.Publish(whole.substr(0, size));
    EXPECT_EQ(client.Acquire()->status, GPUWARD_DAMAGED) << size;
  }
  const std::string path = agent.directory + wire::kPublicFile;
  ASSERT_EQ(truncate(path.c_str(), off_t{1} << 32), 0);
  EXPECT_EQ(agent.Open().Acquire()->status, GPUWARD_DAMAGED);
  ASSERT_EQ(unlink(path.c_str()) + mkfifo(path.c_str(), 0644), 0);
  EXPECT_EQ(agent.Open().Acquire()->status, GPUWARD_DAMAGED);
}

RC_GTEST_PROP(Library, DamageGivesAnErrorOrDevicesThatCanBeRead, ()) {
  FakeAgent agent;
  const Client client = agent.Open(GPUWARD_WITH_PROCESSES);
  std::string bytes = wire::Encode(NodeWithPower(1));
  for (int round = 0; round < 20; ++round) {
    bytes[*rc::gen::resize(100, rc::gen::inRange<std::size_t>(0, bytes.size()))] =
        *rc::gen::arbitrary<char>();
    agent.Publish(bytes, wire::kFullFile);
    const Snapshot snapshot = client.Acquire();
    RC_ASSERT(snapshot->status != GPUWARD_DAMAGED || snapshot->gpu_count == std::size_t{0});
    for (const gpuward_device* gpu : snapshot.Gpus()) RC_ASSERT(Walk(gpu) > std::size_t{0});
  }
}

}  // namespace
}  // namespace gpuward
