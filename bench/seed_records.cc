// Stores yesterday's records of a large fleet through the server's own code. Run it as
// `seed_records DATABASE NODES`, where DATABASE is a server's --database. Each node gets ten jobs,
// and the job "large" has all GPUs of the first 128 nodes.

#include "base/text/strings.h"
#include "fake_records.h"
#include "server/records/record_batches.h"

namespace gpuward {
namespace {

using namespace std::chrono_literals;

constexpr int kJobsOfNode = 10;
constexpr int kNodesOfLargeJob = 128;
constexpr std::size_t kNodesInTransaction = 100;

server::NodeBatch DayOfNode(int node, WallTime midnight) {
  wire::RecordBatch batch{kFakeLogId, 0, 1, {FreeCapacityRecord(node, midnight + 23h)}, true};
  for (int serial = 1; serial <= kJobsOfNode; ++serial) {
    const WallTime start = midnight + serial * 1h + node * 100ms;
    const Job job = FakeJob(node, serial, start, start + 10h, JobState::kStopped);
    batch.records.insert(batch.records.end(), {RecordOf(job), UsageRecordOf(job)});
  }
  if (node < kNodesOfLargeJob) {
    Job large = FakeJob(0, kJobsOfNode + 1, midnight, midnight + 20h, JobState::kStopped);
    large.id = "large";
    SetFakeAccounts(large, node, kGpusOfFakeNode);
    batch.records.push_back(RecordOf(large));
  }
  return {FakeNodeName(node), std::move(batch)};
}

Result<ExitStatus> Seed(const std::string& database, std::int64_t nodes) {
  server::RecordConnection connection(database, database.contains("://"));
  const WallTime now = std::chrono::system_clock::now();
  std::vector<server::NodeBatch> batches;
  for (int node = 0; node < nodes; ++node) {
    batches.push_back(DayOfNode(node, StartOf(DayOf(now) - 1)));
    if (batches.size() == kNodesInTransaction || node == nodes - 1)
      TRY(server::StoreBatches(*TRY(connection.Get()), std::exchange(batches, {}), now));
  }
  return ExitStatus::kDone;
}

}  // namespace
}  // namespace gpuward

int main(int argc, char** argv) {
  using namespace gpuward;
  return RunProgram([&]() -> Result<ExitStatus> {
    const auto nodes = argc == 3 ? ParseInteger(argv[2]) : std::nullopt;
    return nodes ? Seed(argv[1], *nodes) : BadInput("usage: seed_records DATABASE NODES");
  });
}
