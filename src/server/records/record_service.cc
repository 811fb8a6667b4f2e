#include "server/records/record_service.h"

#include <sys/resource.h>
#include <unistd.h>

#include "base/log.h"

namespace gpuward::server {
namespace {

using namespace std::chrono_literals;

// The batches that arrive within this time share a transaction.
constexpr auto kWriteDelay = 100ms;
constexpr std::size_t kMaxBytesInTransaction = std::size_t{1} << 20;
// After an outage every node has a backlog. The nodes keep what does not fit here, and try again.
constexpr std::size_t kMaxWaitingBytes = std::size_t{32} << 20;
constexpr std::size_t kBytesPerBatch = 4096;
constexpr std::size_t kMaxWaitingReports = 16;
constexpr auto kExpiryPeriod = 2s;
constexpr int kNiceness = 10;

/// The position of each batch's log, or nothing for a batch that could not be stored.
struct WriteOutcome {
  std::vector<std::optional<std::int64_t>> positions = {};
  std::string error = {};
};

/// If the batches fail together, each is tried alone, so that one node cannot block the others.
WriteOutcome Write(store::SqlConnection& sql, std::span<const NodeBatch> batches) {
  const WallTime now = std::chrono::system_clock::now();
  const Result<std::vector<std::int64_t>> together = StoreBatches(sql, batches, now);
  if (together) return {{together->begin(), together->end()}};
  WriteOutcome outcome{std::vector<std::optional<std::int64_t>>(batches.size()),
                       MessageWithHint(together.error())};
  const bool database_works = batches.size() > 1 && StoreBatches(sql, {}, now);
  for (std::size_t i = 0; database_works && i < batches.size(); ++i) {
    if (const auto alone = StoreBatches(sql, batches.subspan(i, 1), now))
      outcome.positions[i] = alone->front();
  }
  return outcome;
}

}  // namespace

RecordService::RecordService(net::EventLoop& loop, const std::string& database, bool is_postgresql,
                             RecordLimits limits)
    : limits_(limits),
      writes_{std::make_shared<RecordConnection>(database, is_postgresql),
              net::BackgroundQueue(loop)},
      lookups_{std::make_shared<RecordConnection>(database, is_postgresql),
               net::BackgroundQueue(loop)},
      reports_{std::make_shared<RecordConnection>(database, is_postgresql),
               net::BackgroundQueue(loop)},
      write_timer_(loop, [this] { WriteWaitingBatches(); }),
      expiry_timer_(loop, [this] { DeleteOldRecords(); }) {
  // On a busy host, commands and the nodes' reports come before records.
  for (ConnectionThread* thread : {&writes_, &reports_})
    thread->queue.Post([] { setpriority(PRIO_PROCESS, gettid(), kNiceness); }, [] {});
  expiry_timer_.After(0s);
}

RecordService::~RecordService() {
  for (ConnectionThread* thread : {&writes_, &lookups_, &reports_}) thread->queue.Drain(1s);
}

void RecordService::Store(NodeBatch batch, BatchCallback done) {
  std::size_t bytes = kBytesPerBatch;
  for (const wire::EncodedRecord& record : batch.batch.records)
    bytes += sizeof record + record.bytes.size();
  if (waiting_bytes_ + bytes > kMaxWaitingBytes) {
    refused_.push_back(std::move(done));
  } else {
    waiting_bytes_ += bytes;
    waiting_.push_back({std::move(batch), std::move(done), bytes});
  }
  if (!std::exchange(write_is_due_, true)) write_timer_.After(kWriteDelay);
}

net::Coroutine RecordService::WriteWaitingBatches() {
  for (const BatchCallback& done : std::exchange(refused_, {})) done(std::nullopt);
  const auto batches = std::make_shared<std::vector<NodeBatch>>();
  std::vector<BatchCallback> callbacks;
  for (std::size_t bytes = 0; !waiting_.empty() && bytes < kMaxBytesInTransaction;
       waiting_.pop_front()) {
    WaitingBatch& next = waiting_.front();
    bytes += next.bytes;
    waiting_bytes_ -= next.bytes;
    batches->push_back(std::move(next.batch));
    callbacks.push_back(std::move(next.done));
  }
  const bool has_backlog = !waiting_.empty();
  const Result<WriteOutcome> outcome =
      co_await writes_.Run([batches](store::SqlConnection& sql) -> Result<WriteOutcome> {
        return Write(sql, *batches);
      });
  LogIfChanged(outcome ? outcome->error : MessageWithHint(outcome.error()));
  for (std::size_t i = 0; i < callbacks.size(); ++i)
    callbacks[i](outcome ? outcome->positions[i] : std::nullopt);
  write_is_due_ = !waiting_.empty() || !refused_.empty();
  if (write_is_due_) write_timer_.After(has_backlog ? 0ms : kWriteDelay);
}

net::Coroutine RecordService::DeleteOldRecords() {
  const Result<bool> deleted = co_await writes_.Run([limits = limits_](store::SqlConnection& sql) {
    return DeleteSomeOldRecords(sql, limits, std::chrono::system_clock::now());
  });
  if (!deleted) LogIfChanged(MessageWithHint(deleted.error()));
  expiry_timer_.After(deleted.value_or(false) ? 0s : kExpiryPeriod);
}

Result<> RecordService::CheckRoomForReport() const {
  if (reports_.queue.Waiting() < kMaxWaitingReports) return {};
  return Fail(ErrorCode::kBusy, "too many reports are waiting for the database", "try again");
}

void RecordService::LogIfChanged(const std::string& error) {
  if (std::exchange(store_error_, error) == error) return;
  error.empty()
      ? LogInfo("the nodes' records are being stored again")
      : LogWarning("cannot store the nodes' records, which the nodes will send again: {}", error);
}

}  // namespace gpuward::server
