#include "probe/drm/holders.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <sys/sysmacros.h>
#include <unistd.h>

#include <algorithm>

#include "base/system/file.h"
#include "base/time/clock.h"
#include "host/sysfs.h"

namespace gpuward::probe::drm {
namespace {

using namespace std::chrono_literals;

// Costs and budgets are in links read, each of which takes 3 to 6 microseconds.
constexpr int kCostOfDirectory = 4;
constexpr int kCostOfGlance = 2;
constexpr double kFirstLookSlice = 50'000;
constexpr double kPromptPerSecond = 2000;
constexpr double kTurnsPerSecond = 200;
constexpr double kLongestSaving = 30;  // Seconds of budget.

constexpr auto kSameRound = 50ms;
constexpr auto kListingPeriod = 2s;
// Listing takes a microsecond or two for each process.
constexpr auto kListingPeriodPerProcess = 500us;
constexpr auto kFullListingPeriod = 60s;
constexpr auto kShortestLap = 5s;
constexpr int kLapsPerThoroughLook = 8;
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

Stamp StampOf(int directory, const char* path) {
  struct stat status{};
  if (fstatat(directory, path, &status, AT_EMPTY_PATH) != 0) return {};
  return {status.st_size, status.st_mtim.tv_sec * 1'000'000'000 + status.st_mtim.tv_nsec};
}

bool IsBroker(std::string_view name) {
  return name == "systemd" || name == "systemd-logind" || name.starts_with("elogind") ||
         name == "seatd";
}

/// The last PID that the kernel has given out. 0 if it is not known.
int NewestPid(const std::string& proc_root) {
  const std::string load = ReadAttribute(proc_root + "/loadavg");
  return NumberAfter("", load.substr(load.rfind(' ') + 1)).value_or(0);
}

/// A thread has a directory too, though it is not listed.
bool IsProcess(const std::string& proc_root, int pid) {
  return ReadAttribute(fmt::format("{}/{}/status", proc_root, pid))
      .contains(fmt::format("\nTgid:\t{}\n", pid));
}

}  // namespace

Inspection Inspect(const std::string& proc_root, int pid) {
  const std::string process = fmt::format("{}/{}", proc_root, pid);
  const std::string links = process + "/fd";
  const Fd directory(open(links.c_str(), O_PATH | O_DIRECTORY | O_CLOEXEC));
  Inspection found{.descriptors = {}, .stamp = StampOf(directory.Get(), "")};
  bool kfd = false;
  const int error = ForEachEntry(links, [&](std::string_view entry) {
    if (found.denied) return;
    ++found.links;
    const std::string link(entry);
    std::array<char, 512> buffer;
    const ssize_t size = readlinkat(directory.Get(), link.c_str(), buffer.data(), buffer.size());
    found.denied = size < 0 && errno == EACCES;
    const std::string_view target(buffer.data(), std::max<ssize_t>(size, 0));
    kfd = kfd || target.ends_with("/dev/kfd");
    if (const auto minor = MinorOf(directory.Get(), link.c_str(), target)) {
      found.descriptors.push_back({pid, NumberAfter("", entry).value_or(0), *minor});
    }
  });
  // A process that ends meanwhile is refused in the same way. Init is often guarded even from root,
  // and does no work on a GPU.
  found.denied = (found.denied || error == EACCES) && pid != 1 && Exists(process);
  const std::string name = found.descriptors.empty() ? "" : ReadAttribute(process + "/comm");
  if (name == "gpuward-probe") found.descriptors.clear();
  const bool broker = IsBroker(name);
  for (Descriptor& descriptor : found.descriptors) {
    descriptor.of_broker = broker;
    descriptor.beside_kfd = kfd;
  }
  return found;
}

bool HasOurPids(const std::string& proc_root) {
  return NumberAfter("", LinkTarget(proc_root + "/self")).value_or(getpid()) == getpid();
}

bool IsOpen(const std::string& proc_root, const Descriptor& descriptor) {
  const std::string link = fmt::format("{}/{}/fd/{}", proc_root, descriptor.pid, descriptor.fd);
  return MinorOf(AT_FDCWD, link.c_str(), LinkTarget(link)) == descriptor.minor;
}

// Only the host's own PID namespace has the kernel's threads.
Holders::Holders(std::string proc_root)
    : proc_root_(std::move(proc_root)),
      namespaced_(Exists(proc_root_ + "/self") &&
                  ReadAttribute(proc_root_ + "/2/comm") != "kthreadd"),
      has_our_pids_(HasOurPids(proc_root_)) {}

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
  sighting.descriptors.reserve(2 * holders_.size());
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
  const int newest = has_our_pids_ ? NewestPid(proc_root_) : 0;
  next_listing_ = now + kListingPeriod - kSameRound;
  if (ListOnlyNewest(newest, now)) return;

  const std::vector<int> pids = NumberedEntries(proc_root_, "");
  for (const int pid : pids) {
    if (!processes_.contains(pid)) Welcome(pid, now);
  }
  const auto ended = [&](int pid) { return !std::ranges::binary_search(pids, pid); };
  std::erase_if(unseen_, ended);
  std::erase_if(processes_, [&](const auto& entry) { return ended(entry.first); });
  std::erase_if(watched_, [&](const auto& entry) { return ended(entry.first); });
  std::erase_if(holders_, [&](const auto& entry) { return ended(entry.first); });
  denied_ = static_cast<int>(
      std::ranges::count_if(processes_, [](const auto& entry) { return entry.second.denied; }));
  newest_ = newest;
  next_listing_ =
      std::max<Duration>(next_listing_, now + kListingPeriodPerProcess * std::ssize(pids));
  next_full_listing_ = now + kFullListingPeriod;
}

// PIDs are given out in order, so trying the few since the last time can be the cheaper way.
bool Holders::ListOnlyNewest(int newest, Duration now) {
  constexpr int kListedForOneTried = 20;
  if (newest_ == 0 || newest < newest_ || now >= next_full_listing_ ||
      newest - newest_ > std::ssize(processes_) / kListedForOneTried) {
    return false;
  }
  while (newest_ < newest) {
    if (IsProcess(proc_root_, ++newest_)) Welcome(newest_, now);
  }
  return true;
}

void Holders::Welcome(int pid, Duration now) {
  processes_.try_emplace(pid);
  unseen_.push_back(pid);
  // Those that were there from the start are of unknown age.
  if (next_full_listing_ != Duration()) watched_[pid] = {now + kFirstPause, kFirstPause};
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
    prompt_budget_ -= holders_.contains(pid) ? LookIfChanged(pid) : Look(pid);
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
      ++laps_;
    }
    const auto next = processes_.upper_bound(last_turn_);
    last_turn_ = next == processes_.end() ? 0 : next->first;
    if (last_turn_ == 0) continue;
    const bool thorough = (last_turn_ + laps_) % kLapsPerThoroughLook == 0;
    turn_budget_ -= thorough ? Look(last_turn_) : LookIfChanged(last_turn_);
  }
}

int Holders::LookIfChanged(int pid) {
  const Seen& seen = processes_[pid];
  const std::string links = fmt::format("{}/{}/fd", proc_root_, pid);
  if (!seen.denied && (seen.stamp.size == 0 || StampOf(AT_FDCWD, links.c_str()) != seen.stamp))
    return Look(pid);
  cost_ += kCostOfGlance;
  return kCostOfGlance;
}

int Holders::Look(int pid) {
  Inspection found = Inspect(proc_root_, pid);
  if (found.descriptors.empty()) {
    holders_.erase(pid);
  } else {
    holders_[pid] = std::move(found.descriptors);
    watched_.try_emplace(pid, Watch{*searched_at_ + kFirstPause, kFirstPause});
  }
  Seen& seen = processes_[pid];
  denied_ += static_cast<int>(found.denied) - static_cast<int>(seen.denied);
  seen = {found.stamp, found.denied};
  cost_ += kCostOfDirectory + found.links;
  return kCostOfDirectory + found.links;
}

Sight Holders::SightNow() const {
  if (first_look_) return Sight::kUnfinished;
  if (namespaced_) return Sight::kNamespaced;
  if (processes_.empty()) return Sight::kNothing;
  return denied_ == 0 ? Sight::kAll : Sight::kDenied;
}

}  // namespace gpuward::probe::drm
