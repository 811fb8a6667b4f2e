#include "wire/snapshot/codec.h"

#include <fstream>
#include <iterator>

#include <gtest/gtest.h>
#include <rapidcheck/gtest.h>

#include "records_generated.h"
#include "snapshot_generated.h"
#include "wire/records/records.h"

namespace gpuward::wire {
namespace {

using namespace std::chrono_literals;

/// Returns the node that snapshot-v1.bin holds. Each field that the first release had is set to a
/// value other than its default.
Node FullNode() {
  const std::chrono::system_clock::time_point time(1'798'171'823s);
  Readings readings;
  readings[Metric::kUtilization] = 0.37;
  readings[Metric::kMemoryUsed] = 0;
  readings[Metric::kPower] = Absent(Missing::kNotPermitted);
  readings[Metric::kVgpuLicensed] = 1;
  readings[Metric::kDriverErrors] = 2;
  const Sample sample{.read_at = 99s,
                      .compute_mode = ComputeMode::kExclusiveProcess,
                      .readings = readings,
                      .partitions = {{"MIG-1", "2g.20gb", 3, 1, readings, Allocation::kShared}},
                      .processes = {{42, 3, "MIG-1", 1e9, 0.0, "python", 0, "root"}, {.pid = 43}},
                      .attributes = {{"serial", "1"}},
                      .topology = {0,
                                   "0-47",
                                   {{true, ""}, {false, "0000:1b:00.0", 1, 2, 4, 0.0, 5.0}},
                                   {{"GPU-2", PcieDistance::kSystem}}},
                      .tiles = {{readings}, {}},
                      .engines = {{EngineKind::kVideo, 0, 1, 0.5}, {EngineKind::kCopy}},
                      .notes = {{{Metric::kUtilization, Metric::kWedged}, "text"}},
                      .suspended = true};
  return {.name = "gpu01",
          .source = SnapshotOrigin::kOnDemand,
          .simulation = "h100",
          .ready = true,
          .time = time,
          .boot_id = "boot",
          .taken_at = 100s,
          .max_age = 5s,
          .drivers = {{Vendor::kAmd, DriverState::kMismatch, "1", "message", "2", "h100"}},
          .gpus = {{Vendor::kIntel,
                    0,
                    1,
                    {"GPU-1", "name", "0000:1a:00.0", "10de:2330", 0},
                    sample,
                    Health::kWarning,
                    {{"code", "message", "action", time}},
                    Allocation::kExclusive},
                   {.identity = {"GPU-2"}, .health = Health::kLost}},
          .processes_shown = ProcessVisibility::kOwn,
          .agent = {7,
                    "0.1.0",
                    "http://127.0.0.1:9490",
                    "f",
                    {"warning"},
                    "config.yaml",
                    "error",
                    "libnvidia-ml.so.1",
                    "/host"}};
}

TEST(Snapshot, KeepsEveryField) { EXPECT_EQ(Decode(Encode(FullNode())), FullNode()); }

/// Returns a snapshot whose GPUs all point at the same table.
std::string WithSharedGpus(std::size_t count, std::size_t name_size) {
  flatbuffers::FlatBufferBuilder b;
  const auto identity = fb::CreateIdentity(b, 0, b.CreateString(std::string(name_size, 'x')));
  fb::GpuBuilder gpu(b);
  gpu.add_identity(identity);
  const auto gpus = b.CreateVector(std::vector(count, gpu.Finish()));
  fb::SnapshotBuilder root(b);
  root.add_format_version(kFormatVersion);
  root.add_gpus(gpus);
  fb::FinishSnapshotBuffer(b, root.Finish());
  return {reinterpret_cast<const char*>(b.GetBufferPointer()), b.GetSize()};
}

TEST(Snapshot, RefusesASmallBufferThatExpandsToTooMuchMemory) {
  EXPECT_TRUE(Decode(WithSharedGpus(8, 100'000)));
  EXPECT_FALSE(Decode(WithSharedGpus(500, 100'000)));
  EXPECT_FALSE(Decode(WithSharedGpus(20'000, 1)));
}

TEST(UsageReply, AnEmptyTextInAListIsKept) {
  Job job;
  job.devices = {"a", "", "b"};
  EXPECT_EQ(DecodeRecord<Job>(Encode(job)).value().devices, job.devices);
}

TEST(UsageReply, JobsThatShareALongListOfDevicesAreRefused) {
  const auto sharing = [](std::size_t jobs, std::size_t devices) {
    flatbuffers::FlatBufferBuilder b;
    const auto list = b.CreateVector(std::vector(devices, b.CreateString("a")));
    fb::JobBuilder job(b);
    job.add_devices(list);
    const auto all = b.CreateVector(std::vector(jobs, job.Finish()));
    b.Finish(fb::CreateRecords(b, 0, all));
    return DecodeRecord<UsageReply>({reinterpret_cast<char*>(b.GetBufferPointer()), b.GetSize()});
  };
  EXPECT_EQ(sharing(1, 1000).value().jobs.at(0).devices.size(), 1000);
  ASSERT_FALSE(sharing(2, 1000));
  EXPECT_FALSE(sharing(500'000, 500'000));
}

TEST(Snapshot, ReadsALargeNodeOfTheSmallestParts) {
  Node node{.name = "gpu01", .gpus = std::vector<Gpu>(2048)};
  node.gpus[0].sample.processes.resize(100'000);
  EXPECT_EQ(Decode(Encode(node)), node);
}

// The first release wrote this sample. Never regenerate it.
TEST(Snapshot, ReadsVersionOneAsItWasStored) {
  std::ifstream file(GPUWARD_SAMPLES "/snapshot-v1.bin", std::ios::binary);
  EXPECT_EQ(Decode(std::string(std::istreambuf_iterator<char>(file), {})), FullNode());
}

std::string SnapshotWith(std::uint16_t version, std::size_t metrics, std::uint8_t health) {
  flatbuffers::FlatBufferBuilder b;
  const std::vector<double> values(metrics, 5);
  const std::vector<std::uint8_t> missing(metrics, 0);
  const auto readings = fb::CreateReadingsDirect(b, &values, &missing);
  const auto sample = fb::CreateSample(b, 1, {}, readings);
  const auto gpus = b.CreateVector(std::vector{fb::CreateGpu(b, 0, 0, 0, 0, sample, health)});
  fb::SnapshotBuilder snapshot(b);
  snapshot.add_format_version(version);
  snapshot.add_gpus(gpus);
  fb::FinishSnapshotBuffer(b, snapshot.Finish());
  return {reinterpret_cast<const char*>(b.GetBufferPointer()), b.GetSize()};
}

TEST(Snapshot, ALaterReleasesMetricsAreIgnoredAndItsHealthIsNotOk) {
  const Gpu gpu = Decode(SnapshotWith(1, kMetricCount + 50, 200)).value().gpus.at(0);
  EXPECT_EQ(gpu.sample.readings[Metric::kPower], 5);
  EXPECT_EQ(gpu.health, Health::kFailed);
}

TEST(Snapshot, MetricsThatAnEarlierReleaseLackedAreMissing) {
  const Readings readings = Decode(SnapshotWith(1, 1, 0)).value().gpus.at(0).sample.readings;
  EXPECT_EQ(readings[Metric::kUtilization], 5);
  EXPECT_EQ(readings[Metric::kPower], Absent(Missing::kNotSupported));
}

TEST(Snapshot, AnotherFileIdentifierIsRefused) {
  EXPECT_FALSE(Decode(Encode(FullNode()).replace(4, 4, "GPUX")));
}

TEST(Snapshot, AnotherFormatVersionIsRefusedByNumber) {
  EXPECT_EQ(Decode(SnapshotWith(2, 1, 0)).error().message,
            "the snapshot has format version 2, which this release cannot read");
}

TEST(Snapshot, ATruncatedFileIsDamaged) {
  const std::string whole = Encode(FullNode());
  for (std::size_t size = 0; size + 4 < whole.size(); size += 7)
    EXPECT_FALSE(Decode(whole.substr(0, size))) << size;
}

RC_GTEST_PROP(Snapshot, DamageGivesAnErrorOrANodeThatCanBeWrittenAgain, ()) {
  std::string bytes = Encode(FullNode());
  for (int round = 0; round < 20; ++round) {
    bytes[*rc::gen::resize(100, rc::gen::inRange<std::size_t>(0, bytes.size()))] =
        *rc::gen::arbitrary<char>();
    if (const auto node = Decode(bytes)) RC_ASSERT(Decode(Encode(*node)).has_value());
  }
}

}  // namespace
}  // namespace gpuward::wire
