#include "fake_records.h"

#include <random>

#include "base/time/clock.h"
#include "wire/records/records.h"
#include "wire/records/shared_records.h"

namespace gpuward {
namespace {

using wire::RecordKind;

constexpr int kUsers = 5000;
constexpr int kUsersInAccount = 10;
constexpr std::array kJobSizes{1, 1, 1, 1, 1, 1, 1, 2, 4, 8};

std::string ModelOf(int node) {
  return node % 4 == 0 ? "NVIDIA A100-SXM4-80GB" : "NVIDIA H100 80GB HBM3";
}

wire::EncodedRecord Record(RecordKind kind, std::string bytes) {
  return {std::to_underlying(kind), std::move(bytes)};
}

}  // namespace

std::string FakeNodeName(int node) { return fmt::format("n{:05}", node); }

std::string FakeGpuUuid(int node, int index) {
  return fmt::format("GPU-{:08x}-0000-4000-8000-{:012x}", node, index);
}

Job FakeJob(int node, std::int64_t serial, WallTime start, WallTime end, JobState state) {
  std::mt19937_64 random(serial * 100'000 + node);
  const auto user = static_cast<std::uint32_t>(random() % kUsers);
  Job job{.serial = serial,
          .kind = JobKind::kSlurm,
          .id = fmt::format("{}{:05}", serial, node),
          .run = 1,
          .name = "finetune-llama-8b",
          .uid = 10'000 + user,
          .user = fmt::format("user{}", user),
          .state = state,
          .boot_id = "6c1f0c6e-58a1-4f0e-9d3b-0123456789ab",
          .summary = {start, end, Seconds(end - start)},
          .labels = {"cluster", fmt::format("project{}", user / kUsersInAccount), "gpu"}};
  SetFakeAccounts(job, node, kJobSizes[random() % kJobSizes.size()]);
  return job;
}

void SetFakeAccounts(Job& job, int node, int gpus) {
  Interval interval;
  interval.start = job.summary.start;
  interval.end = job.summary.end;
  const double load = static_cast<double>((job.uid + job.serial) % 100) / 100;
  for (const Metric metric : kStatisticMetrics) interval.Set(metric, 0.01 + load * 0.9);
  interval.totals.Add(UsageTotal::kEnergy, (100 + 600 * load) * interval.Seconds());
  interval.totals.Add(UsageTotal::kIdle, (1 - load) * interval.Seconds() / 2);
  UsageAccount account{.gpu_uuid = "", .name = ModelOf(node), .serial = "1654321098765"};
  account.usage.Add(interval);
  account.timeline.Add(0, interval);
  job.summary.accounts.assign(gpus, account);
  for (int index = 0; index < gpus; ++index) {
    job.summary.accounts[index].gpu_uuid = FakeGpuUuid(node, index);
    job.summary.accounts[index].index = index;
  }
}

wire::EncodedRecord RecordOf(const Job& job) { return Record(RecordKind::kJob, wire::Encode(job)); }

wire::EncodedRecord UsageRecordOf(const Job& job) {
  UsageBookings bookings;
  bookings.AddProgress(nullptr, job);
  DailyUsage usage{job.serial, DayOf(job.summary.end)};
  for (const auto& [key, amounts] : bookings.All()) {
    usage.owner = key.second;
    usage.amounts.Add(amounts);
  }
  return Record(RecordKind::kDailyUsage, wire::Encode(usage));
}

wire::EncodedRecord FreeCapacityRecord(int node, WallTime now) {
  const DailyUsage usage{0,
                         DayOf(now),
                         {.kind = UsageKind::kFree, .model = ModelOf(node)},
                         {.gpu_seconds = Seconds(now - StartOf(DayOf(now)))}};
  return Record(RecordKind::kDailyUsage, wire::Encode(usage));
}

wire::EncodedRecord GpuDayRecord(int node, WallTime now) {
  Job day{.summary = {StartOf(DayOf(now)), now}};
  SetFakeAccounts(day, node, kGpusOfFakeNode);
  for (UsageAccount& account : day.summary.accounts)
    account = {.gpu_uuid = account.gpu_uuid, .usage = account.usage};
  return Record(RecordKind::kGpuDay, wire::Encode(wire::UsageReply{.summary = day.summary}));
}

}  // namespace gpuward
