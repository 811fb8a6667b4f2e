#include "agent/jobs/user_names.h"

#include <map>
#include <mutex>
#include <utility>

namespace gpuward::agent {

/// The state that the lookup thread can still use after the `UserNames` has been destroyed.
struct UserNames::Shared {
  struct Entry {
    std::string name;
    std::chrono::nanoseconds due_at{};  // When the next lookup is due.
  };

  void Refresh(std::uint32_t uid, std::chrono::nanoseconds asked_at) {
    const std::optional<std::string> found = look_up(uid);
    const std::scoped_lock lock(mutex);
    Entry& entry = entries[uid];
    entry.due_at = asked_at + (found ? kTimeToKeepName : kTimeToKeepFailure);
    // A name that was found earlier is kept if the directory fails.
    const std::string name = found.value_or(entry.name.empty() ? std::to_string(uid) : entry.name);
    if (std::exchange(entry.name, name) != name) on_change();
  }

  LookUp look_up;
  std::function<void()> on_change;
  std::mutex mutex;
  std::map<std::uint32_t, Entry> entries;
};

UserNames::UserNames(LookUp look_up, std::function<void()> on_change)
    : shared_(std::make_shared<Shared>()) {
  shared_->look_up = std::move(look_up);
  shared_->on_change = std::move(on_change);
}

std::string UserNames::Of(std::uint32_t uid, std::chrono::nanoseconds now) {
  const std::scoped_lock lock(shared_->mutex);
  Shared::Entry& entry = shared_->entries[uid];
  if (now >= entry.due_at) {
    entry.due_at = std::chrono::nanoseconds::max();
    worker_.Post([shared = shared_, uid, now] { shared->Refresh(uid, now); });
  }
  return entry.name;
}

}  // namespace gpuward::agent
