#include "agent/history/store_worker.h"

#include "base/log.h"

namespace gpuward::agent {

StoreWorker::StoreWorker(net::EventLoop& loop, std::string path, net::Task on_change)
    : on_change_(std::move(on_change)),
      history_store_(std::make_shared<HistoryStore>(std::move(path))),
      queue_(loop) {}

StoreWorker::~StoreWorker() { queue_.Drain(std::chrono::seconds(3)); }

HistoryStore::Stored StoreWorker::Load() {
  HistoryStore::Stored stored = history_store_->Load();
  store_error_ = history_store_->StoreError();
  return stored;
}

void StoreWorker::Post(std::function<void(HistoryStore&)> work, net::Task done) {
  queue_.Fetch(
      [history_store = history_store_, work = std::move(work)] {
        work(*history_store);
        return history_store->StoreError();
      },
      [this, done = std::move(done)](const std::string& error) {
        if (std::exchange(store_error_, error) != error) {
          if (store_error_.empty()) LogInfo("history, jobs and events are being stored again");
          on_change_();
        }
        done();
      });
}

}  // namespace gpuward::agent
