// Keeps the roster and the database in step, and watches which replicas live.
#pragma once

#include <set>

#include "server/nodes/registry.h"
#include "server/records/database_worker.h"

namespace gpuward::server {

class RegistrySync {
 public:
  /// With `shared`, other replicas read the database, and so readings are stored too. `on_news` is
  /// given each node of which the database had something new to say.
  RegistrySync(net::EventLoop& loop, NodeRegistry& registry, DatabaseWorker& database_worker,
               bool shared, std::function<void(const std::string&)> on_news);
  /// Stores what is left, and tells the others that this replica has ended.
  ~RegistrySync();

  /// The node's presence has changed: in more than its readings, if it is `material`.
  void Touch(const std::string& name, bool material);

  /// For `co_await`: takes in all that had been committed when it was called.
  net::AwaitCallback<Result<>> CatchUp(DatabaseWorker& through);

 private:
  struct Pulse {
    std::int64_t beats = 0;
    std::chrono::nanoseconds changed_at{};
  };

  net::Coroutine Flush();
  net::Coroutine Beat();
  std::vector<std::pair<std::string, NodeStatus>> TakeChanged();
  void NoteOutcome(const Result<>& outcome);

  NodeRegistry& registry_;
  DatabaseWorker& database_worker_;
  bool shared_;
  std::function<void(const std::string&)> on_news_;
  std::set<std::string> changed_;
  bool flushing_ = false;
  bool urgent_ = false;
  std::map<std::string, Pulse> pulses_;
  std::chrono::nanoseconds beat_at_{};
  std::string trouble_;
  net::Timer flush_;
  net::Timer beat_;
};

}  // namespace gpuward::server
