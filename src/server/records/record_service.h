// Runs all work on the nodes' records, on three threads with a database connection each: one
// writes, one answers short queries, and one answers long ones. None of them is the thread that
// checks tokens and stores commands. Call the service on the event loop's thread, where the results
// arrive too.
#pragma once

#include <deque>
#include <memory>
#include <optional>

#include "net/background_queue.h"
#include "server/records/record_batches.h"
#include "server/records/record_expiry.h"

namespace gpuward::server {

class RecordService {
 public:
  /// Gets the position that the node's log has reached, or nothing if the batch was not taken.
  using BatchCallback = std::function<void(std::optional<std::int64_t>)>;

  /// `database` and `is_postgresql` are as for `RecordConnection`.
  RecordService(net::EventLoop& loop, const std::string& database, bool is_postgresql,
                RecordLimits limits);
  ~RecordService();

  /// Queues the batch. `done` is always called later, and never from within `Store`.
  void Store(NodeBatch batch, BatchCallback done);

  /// These return an object to `co_await` for the `Result` of `work`, a function of an
  /// `SqlConnection&`. A lookup reads a few rows. A report may read millions.
  template <typename Work>
  auto Lookup(Work work) {
    return lookups_.Run(std::move(work));
  }
  template <typename Work>
  auto Report(Work work) {
    return reports_.Run(std::move(work));
  }

  /// Fails if so many reports are waiting that another would not be answered in time.
  Result<> CheckRoomForReport() const;

  /// Returns why the last batch could not be stored, or an empty string.
  const std::string& StoreError() const { return store_error_; }

 private:
  struct ConnectionThread {
    template <typename Work>
    auto Run(Work work) {
      using Outcome = std::invoke_result_t<Work, store::SqlConnection&>;
      return queue.Run([connection = connection, work = std::move(work)]() -> Outcome {
        return work(*TRY(connection->Get()));
      });
    }

    std::shared_ptr<RecordConnection> connection;
    net::BackgroundQueue queue;
  };

  struct WaitingBatch {
    NodeBatch batch;
    BatchCallback done;
    std::size_t bytes = 0;
  };

  net::Coroutine WriteWaitingBatches();
  net::Coroutine DeleteOldRecords();
  void LogIfChanged(const std::string& error);

  RecordLimits limits_;
  ConnectionThread writes_;
  ConnectionThread lookups_;
  ConnectionThread reports_;
  std::deque<WaitingBatch> waiting_;
  std::size_t waiting_bytes_ = 0;
  std::vector<BatchCallback> refused_;
  bool write_is_due_ = false;  // `WriteWaitingBatches` is running, or its timer is set.
  std::string store_error_;
  net::Timer write_timer_;
  net::Timer expiry_timer_;
};

}  // namespace gpuward::server
