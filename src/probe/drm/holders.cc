#include "probe/drm/holders.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <sys/sysmacros.h>
#include <unistd.h>

#include <algorithm>

#include "base/file.h"
#include "base/sysfs.h"
#include "base/time.h"

namespace gpuward::probe::drm {
namespace {

using namespace std::chrono_literals;

// Budgets are in links read, each of which takes about 2.5 microseconds.
constexpr int kCostOfDirectory = 4;
constexpr double kFirstLookSlice = 100'000;
constexpr double kPromptPerSecond = 3000;
constexpr double kTurnsPerSecond = 400;
constexpr double kLongestSaving = 30;  // Seconds of budget.

constexpr auto kSameRound = 50ms;
constexpr auto kShortestListingPeriod = 2s;
constexpr auto kListingPeriodPerProcess = 500us;
constexpr auto kShortestLap = 5s;
constexpr auto kFirstPause = 2s;
constexpr auto kLongestPause = 64s;

/// A container can be given a device under another name, so its number is what counts.
std::optional<int> MinorOf(int directory, const char* link, std::string_view target) {
  if (!target.contains("/dev/dri/")) return std::nullopt;
  struct stat node{};
  if (fstatat(directory, link, &node, 0) == 0 && S_ISCHR(node.st_mode))
    return static_cast<int>(minor(node.st_rdev));
  const std::string_view name = target.substr(target.rfind('/') + 1);
  const std::optional<int> render = NumberAfter("renderD", name);
  return render ? render : NumberAfter("card", name);
}

bool IsBroker(const std::string& process) {
  const std::string name = ReadAttribute(process + "/comm");
  return name == "systemd" || name == "systemd-logind" || name.starts_with("elogind") ||
         name == "seatd";
}

}  // namespace

Inspection Inspect(const std::string& proc_root, int pid) {
  const std::string process = fmt::format("{}/{}", proc_root, pid);
  const std::string links = process + "/fd";
  const Fd directory(open(links.c_str(), O_PATH | O_DIRECTORY | O_CLOEXEC));
  Inspection found{.descriptors = {}, .cost = kCostOfDirectory};
  bool kfd = false;
  const int error = ForEachEntry(links, [&](std::string_view name) {
    if (found.denied) return;
    ++found.cost;
    const std::string link(name);
    std::array<char, 512> buffer;
    const ssize_t size = readlinkat(directory.Get(), link.c_str(), buffer.data(), buffer.size());
    found.denied = size < 0 && errno == EACCES;
    const std::string_view target(buffer.data(), std::max<ssize_t>(size, 0));
    kfd = kfd || target.ends_with("/dev/kfd");
    if (const auto minor = MinorOf(directory.Get(), link.c_str(), target)) {
      found.descriptors.push_back({pid, NumberAfter("", name).value_or(0), *minor});
    }
  });
  // A process that ends meanwhile is refused in the same way.
  found.denied = (found.denied || error == EACCES) && Exists(process);
  const bool broker = !found.descriptors.empty() && IsBroker(process);
  for (Descriptor& descriptor : found.descriptors) {
    descriptor.of_broker = broker;
    descriptor.beside_kfd = kfd;
  }
  return found;
}

bool IsOpen(const std::string& proc_root, const Descriptor& descriptor) {
  const std::string link = fmt::format("{}/{}/fd/{}", proc_root, descriptor.pid, descriptor.fd);
  return MinorOf(AT_FDCWD, link.c_str(), LinkTarget(link)) == descriptor.minor;
}

// Only the host's own PID namespace has the kernel's threads.
Holders::Holders(std::string proc_root)
    : proc_root_(std::move(proc_root)),
      namespaced_(Exists(proc_root_ + "/self") &&
                  ReadAttribute(proc_root_ + "/2/comm") != "kthreadd") {}

Sighting Holders::Search(Duration now) {
  const std::scoped_lock lock(mutex_);
  if (!searched_at_ || now - *searched_at_ >= kSameRound) {
    const double seconds = Seconds(now - searched_at_.value_or(now));
    searched_at_ = now;
    prompt_budget_ =
        std::min(prompt_budget_ + seconds * kPromptPerSecond, kLongestSaving * kPromptPerSecond);
    turn_budget_ =
        std::min(turn_budget_ + seconds * kTurnsPerSecond, kLongestSaving * kTurnsPerSecond);
    if (now >= next_listing_) List(now);
    LookAtNewcomers(now);
    if (!first_look_) TakeTurns(now);
  }
  Sighting sighting{.descriptors = {}, .sight = SightNow()};
  for (const auto& [pid, descriptors] : holders_) {
    sighting.descriptors.insert(sighting.descriptors.end(), descriptors.begin(), descriptors.end());
  }
  return sighting;
}

void Holders::Recheck(int pid, Duration now) {
  const std::scoped_lock lock(mutex_);
  prompt_budget_ -= Look(pid);
  watched_[pid] = {now + kFirstPause, kFirstPause};
}

void Holders::List(Duration now) {
  const bool first = pids_.empty() && first_look_;
  std::vector<int> pids = NumberedEntries(proc_root_, "");
  std::vector<int> newcomers;
  std::ranges::set_difference(pids, pids_, std::back_inserter(newcomers));
  pids_ = std::move(pids);
  for (const int pid : newcomers) {
    unseen_.push_back(pid);
    if (!first) watched_[pid] = {now + kFirstPause, kFirstPause};
  }
  const auto ended = [&](int pid) { return !std::ranges::binary_search(pids_, pid); };
  std::erase_if(unseen_, ended);
  std::erase_if(denied_, ended);
  std::erase_if(watched_, [&](const auto& entry) { return ended(entry.first); });
  std::erase_if(holders_, [&](const auto& entry) { return ended(entry.first); });
  next_listing_ =
      now +
      std::max<Duration>(kShortestListingPeriod, kListingPeriodPerProcess * std::ssize(pids_)) -
      kSameRound;
}

void Holders::LookAtNewcomers(Duration now) {
  if (first_look_) prompt_budget_ = kFirstLookSlice;
  for (; !unseen_.empty() && prompt_budget_ > 0; unseen_.pop_front())
    prompt_budget_ -= Look(unseen_.front());
  if (first_look_ && unseen_.empty()) {
    first_look_ = false;
    next_lap_ = now + kShortestLap;
  }
  for (auto next = watched_.begin(); next != watched_.end() && prompt_budget_ > 0;) {
    const auto entry = next++;
    auto& [pid, watch] = *entry;
    if (now + kSameRound < watch.due) continue;
    prompt_budget_ -= Look(pid);
    if (watch.pause >= kLongestPause && !holders_.contains(pid)) {
      watched_.erase(entry);
    } else {
      watch.pause = std::min<Duration>(2 * watch.pause, kLongestPause);
      watch.due = now + watch.pause;
    }
  }
}

void Holders::TakeTurns(Duration now) {
  while (turn_budget_ > 0) {
    if (last_turn_ == 0) {
      if (now + kSameRound < next_lap_) return;
      next_lap_ = now + kShortestLap;
    }
    const auto next = std::ranges::upper_bound(pids_, last_turn_);
    last_turn_ = next == pids_.end() ? 0 : *next;
    if (last_turn_ != 0) turn_budget_ -= Look(last_turn_);
  }
}

int Holders::Look(int pid) {
  Inspection found = Inspect(proc_root_, pid);
  if (found.descriptors.empty()) {
    holders_.erase(pid);
  } else {
    holders_[pid] = std::move(found.descriptors);
    watched_.try_emplace(pid, Watch{*searched_at_ + kFirstPause, kFirstPause});
  }
  const auto place = std::ranges::lower_bound(denied_, pid);
  const bool was_denied = place != denied_.end() && *place == pid;
  if (found.denied && !was_denied) denied_.insert(place, pid);
  if (!found.denied && was_denied) denied_.erase(place);
  cost_ += found.cost;
  return found.cost;
}

Sight Holders::SightNow() const {
  if (first_look_) return Sight::kUnfinished;
  if (namespaced_) return Sight::kNamespaced;
  if (pids_.empty()) return Sight::kNothing;
  return denied_.empty() ? Sight::kAll : Sight::kDenied;
}

}  // namespace gpuward::probe::drm
