// Lists a collection of the API server's objects once, and then watches it for changes.
#pragma once

#include <condition_variable>
#include <map>
#include <memory>
#include <mutex>
#include <optional>
#include <string>
#include <vector>

#include "kube/apiserver/client.h"

namespace gpuward::kube {

/// Receives the objects of a watch. Its functions are called on the watch's thread.
class WatchListener {
 public:
  virtual ~WatchListener() = default;

  /// Receives all the objects: at the start, and whenever the watch cannot resume where it stopped.
  virtual void OnList(std::span<const DocumentValue> objects) = 0;
  virtual void OnChange(const DocumentValue& object, bool deleted) = 0;
  /// Receives the watch's error, or an empty string once the watch works again.
  virtual void OnProblem(const std::string& problem) = 0;
};

/// Passes one line of a watch's answer to the listener, and advances `version`. Leaves `version`
/// empty if the objects have to be listed again.
void ApplyWatchEvent(std::string_view line, std::string& version, WatchListener& listener);

/// Runs a watch on its own thread, for as long as the program runs. `path` must include a query.
void StartWatch(const std::string& kubeconfig, std::string path,
                std::shared_ptr<WatchListener> listener);

/// A local copy of the watched objects. `Item::From` converts each object, and returns no value for
/// an object that should be left out. Any thread may call the cache.
template <typename Item>
class WatchCache final : public WatchListener {
 public:
  struct Entry {
    /// Orders the entries by when they first appeared. Entries that first appeared in the same list
    /// have the same value.
    std::int64_t arrival;
    std::shared_ptr<const Item> item;
  };
  /// The cache's content at one moment.
  struct View {
    std::vector<Entry> entries = {};
    std::int64_t version = 0;  ///< It rises with each change, and is 0 until the first list.
    std::string problem = {};
  };

  static std::shared_ptr<WatchCache> Start(const std::string& kubeconfig, std::string path) {
    auto cache = std::make_shared<WatchCache>();
    StartWatch(kubeconfig, std::move(path), cache);
    return cache;
  }

  View Snapshot() const {
    const std::scoped_lock lock(mutex_);
    View view{.version = version_, .problem = problem_};
    for (const auto& [uid, entry] : entries_) view.entries.push_back(entry);
    return view;
  }

  void AwaitChange(std::int64_t version, std::chrono::milliseconds timeout) const {
    std::unique_lock lock(mutex_);
    changed_.wait_for(lock, timeout, [&] { return version_ != version; });
  }

  void OnList(std::span<const DocumentValue> objects) override {
    const std::scoped_lock lock(mutex_);
    const std::map<std::string, Entry> before = std::exchange(entries_, {});
    ++version_;
    for (const DocumentValue& object : objects) Insert(object, before);
    changed_.notify_all();
  }

  void OnChange(const DocumentValue& object, bool deleted) override {
    const std::scoped_lock lock(mutex_);
    ++version_;
    if (deleted || !Insert(object, entries_)) entries_.erase(UidOf(object));
    changed_.notify_all();
  }

  void OnProblem(const std::string& problem) override {
    const std::scoped_lock lock(mutex_);
    problem_ = problem;
  }

 private:
  static const std::string& UidOf(const DocumentValue& object) {
    return At(object, {"metadata", "uid"}).text;
  }

  bool Insert(const DocumentValue& object, const std::map<std::string, Entry>& before) {
    std::optional<Item> item = Item::From(object);
    if (!item) return false;
    const auto known = before.find(UidOf(object));
    const std::int64_t arrival = known == before.end() ? version_ : known->second.arrival;
    entries_[UidOf(object)] = {arrival, std::make_shared<Item>(*std::move(item))};
    return true;
  }

  mutable std::mutex mutex_;
  mutable std::condition_variable changed_;
  std::map<std::string, Entry> entries_;  // The key is the object's UID.
  std::int64_t version_ = 0;
  std::string problem_;
};

}  // namespace gpuward::kube
