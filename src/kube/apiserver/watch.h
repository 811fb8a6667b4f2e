// Some of the API server's objects, listed once and then followed.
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

/// Its functions are called on the watch's thread.
class Watcher {
 public:
  virtual ~Watcher() = default;

  /// All that there are: at the start, and whenever the server no longer has the changes between.
  virtual void OnList(std::span<const Yaml> objects) = 0;
  virtual void OnChange(const Yaml& object, bool deleted) = 0;
  /// Empty once it works again.
  virtual void OnTrouble(const std::string& trouble) = 0;
};

/// Passes on one line of a watch's answer, and moves `version` past it. That is left empty if only
/// a new list will do.
void TakeEvent(std::string_view line, std::string& version, Watcher& watcher);

/// On a thread of its own, for as long as the program runs. `path` has a query.
void StartWatch(const std::string& kubeconfig, std::string path, std::shared_ptr<Watcher> watcher);

/// The objects as `Item::From` makes them, less those for which it gives none. Safe from any
/// thread.
template <typename Item>
class Mirror final : public Watcher {
 public:
  struct Entry {
    std::int64_t arrival;  ///< The same for those that came in one list.
    std::shared_ptr<const Item> item;
  };
  struct View {
    std::vector<Entry> entries = {};
    std::int64_t version = 0;  ///< 0 until they have been listed.
    std::string trouble = {};
  };

  static std::shared_ptr<Mirror> Start(const std::string& kubeconfig, std::string path) {
    auto mirror = std::make_shared<Mirror>();
    StartWatch(kubeconfig, std::move(path), mirror);
    return mirror;
  }

  View Look() const {
    const std::scoped_lock lock(mutex_);
    View view{.version = version_, .trouble = trouble_};
    for (const auto& [uid, entry] : entries_) view.entries.push_back(entry);
    return view;
  }

  void AwaitChange(std::int64_t version, std::chrono::milliseconds timeout) const {
    std::unique_lock lock(mutex_);
    changed_.wait_for(lock, timeout, [&] { return version_ != version; });
  }

  void OnList(std::span<const Yaml> objects) override {
    const std::scoped_lock lock(mutex_);
    const std::map<std::string, Entry> before = std::exchange(entries_, {});
    ++version_;
    for (const Yaml& object : objects) Take(object, before);
    changed_.notify_all();
  }

  void OnChange(const Yaml& object, bool deleted) override {
    const std::scoped_lock lock(mutex_);
    ++version_;
    if (deleted || !Take(object, entries_)) entries_.erase(UidOf(object));
    changed_.notify_all();
  }

  void OnTrouble(const std::string& trouble) override {
    const std::scoped_lock lock(mutex_);
    trouble_ = trouble;
  }

 private:
  static const std::string& UidOf(const Yaml& object) {
    return At(object, {"metadata", "uid"}).text;
  }

  bool Take(const Yaml& object, const std::map<std::string, Entry>& before) {
    std::optional<Item> item = Item::From(object);
    if (!item) return false;
    const auto known = before.find(UidOf(object));
    const std::int64_t arrival = known == before.end() ? version_ : known->second.arrival;
    entries_[UidOf(object)] = {arrival, std::make_shared<Item>(*std::move(item))};
    return true;
  }

  mutable std::mutex mutex_;
  mutable std::condition_variable changed_;
  std::map<std::string, Entry> entries_;  // By UID.
  std::int64_t version_ = 0;
  std::string trouble_;
};

}  // namespace gpuward::kube
