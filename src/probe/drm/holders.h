// Finds the processes that have a DRM device open, from the links in /proc/PID/fd. That enters no
// driver, but it is slow: a look at every descriptor of 10,000 processes takes a second or two.
#pragma once

#include <chrono>
#include <cstdint>
#include <deque>
#include <map>
#include <mutex>
#include <optional>
#include <string>
#include <vector>

namespace gpuward::probe::drm {

struct Descriptor {
  int pid = 0;
  int fd = 0;
  int minor = 0;
  bool of_broker = false;   ///< Of a session manager, which opens devices for others.
  bool beside_kfd = false;  ///< Its process has /dev/kfd open too.

  bool operator==(const Descriptor&) const = default;
};

/// How much of the host's processes a search has seen.
enum class Sight {
  kAll,
  kUnfinished,
  kDenied,      ///< Some belong to other users.
  kNamespaced,  ///< Those of one container, or of one user where /proc hides the rest.
  kNothing,
};

struct Sighting {
  std::vector<Descriptor> descriptors;
  Sight sight = Sight::kAll;
};

/// Of a directory of descriptors. From Linux 6.2 on its size is their number, and before that 0.
struct Stamp {
  std::int64_t size = 0;
  std::int64_t changed_at = 0;

  bool operator==(const Stamp&) const = default;
};

struct Inspection {
  std::vector<Descriptor> descriptors;
  bool denied = false;
  Stamp stamp;
  int links = 0;  ///< That were read.
};

/// A probe, of any agent, is taken to have none.
Inspection Inspect(const std::string& proc_root, int pid);

/// Whether this /proc numbers processes as the caller's own PID namespace does.
bool HasOurPids(const std::string& proc_root);

/// Whether the descriptor still leads to that device.
bool IsOpen(const std::string& proc_root, const Descriptor& descriptor);

/// One for each probe, shared by its GPUs' threads.
///
/// After a first look at every process, it looks at new ones every few seconds. They may open a GPU
/// at any time, but mostly do so early, so they are looked at again after pauses that double for a
/// minute or two. All others take turns, within a small budget for each second, and are mostly
/// passed over if they have as many descriptors as before.
class Holders {
 public:
  explicit Holders(std::string proc_root);

  const std::string& ProcRoot() const { return proc_root_; }

  /// Does the work that is due, and gives all that is known. `now` is the time since boot.
  Sighting Search(std::chrono::nanoseconds now);

  /// For a process one of whose descriptors has closed.
  void Recheck(int pid, std::chrono::nanoseconds now);

  /// All that the searches have cost, in links read or what takes as long.
  std::int64_t Cost() const { return cost_; }

 private:
  using Duration = std::chrono::nanoseconds;

  struct Watch {
    Duration due;
    Duration pause;
  };

  struct Seen {
    Stamp stamp;
    bool denied = false;
  };

  void List(Duration now);
  bool ListOnlyNewest(int newest, Duration now);
  void Welcome(int pid, Duration now);
  void LookAtNewcomers(Duration now);
  void TakeTurns(Duration now);
  // Each gives its cost.
  int LookIfChanged(int pid);
  int Look(int pid);
  Sight SightNow() const;

  const std::string proc_root_;
  const bool namespaced_;
  const bool has_our_pids_;

  std::mutex mutex_;
  std::map<int, Seen> processes_;
  std::deque<int> unseen_;
  std::map<int, Watch> watched_;
  std::map<int, std::vector<Descriptor>> holders_;
  int denied_ = 0;
  bool first_look_ = true;
  int newest_ = 0;
  int last_turn_ = 0;
  int laps_ = 0;
  double prompt_budget_ = 0;
  double turn_budget_ = 0;
  std::int64_t cost_ = 0;
  std::optional<Duration> searched_at_;
  Duration next_listing_{};
  Duration next_full_listing_{};
  Duration next_lap_{};
};

}  // namespace gpuward::probe::drm
