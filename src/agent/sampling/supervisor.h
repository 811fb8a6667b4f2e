// Keeps one vendor's GPUs reporting, whatever its driver does.
//
// One shared probe reads all sound GPUs. A GPU that stalls, fails, or was being read when its probe
// crashed is isolated: it gets a probe of its own, which shows whether it was the culprit and is
// restarted for as long as it is. After a probation it goes back. Whenever the shared probe's GPUs
// change, a fresh one takes over, because the old one's library may hold a stuck lock or a stale
// view. A GPU's old probe is kept until a new one has proved itself: after a driver upgrade, or in
// a container that has lost its devices, it may be the only one that still works.
//
// This class only decides. It does no I/O and reads no clock.
#pragma once

#include <chrono>
#include <map>
#include <optional>
#include <set>
#include <string>
#include <utility>
#include <vector>

#include "base/error.h"
#include "wire/probe/messages.h"

namespace gpuward::agent {

using Time = std::chrono::steady_clock::time_point;
using ProbeId = int;

/// No method may call back into the supervisor.
class ProbeHost {
 public:
  virtual ~ProbeHost() = default;
  virtual Result<ProbeId> Start() = 0;
  virtual void Send(ProbeId probe, const wire::ProbeRequest& request) = 0;
  /// `OnExit` follows, unless the kernel holds the process.
  virtual void Stop(ProbeId probe) = 0;
};

/// What is known of the GPU at one ordinal.
struct Slot {
  /// Whether there is anything to say of it yet.
  bool Concluded() const { return fault || (identity && (sample || !watched)); }

  std::optional<Identity> identity;
  std::optional<Sample> sample;  ///< None while there is a fault.
  bool warming_up = false;
  std::optional<wire::Fault> fault;
  bool watched = false;
};

/// A delay that doubles each time it is used.
class Backoff {
 public:
  constexpr Backoff(std::chrono::nanoseconds first, std::chrono::nanoseconds longest)
      : first_(first), longest_(longest), next_(first) {}

  std::chrono::nanoseconds Peek() const { return next_; }
  std::chrono::nanoseconds Next() { return std::exchange(next_, std::min(2 * next_, longest_)); }
  void Reset() { next_ = first_; }

 private:
  std::chrono::nanoseconds first_;
  std::chrono::nanoseconds longest_;
  std::chrono::nanoseconds next_;
};

class Supervisor {
 public:
  static constexpr std::chrono::milliseconds kStalledAfter{2000};
  static constexpr std::chrono::milliseconds kUnresponsiveAfter{3500};
  /// There are never more probes, the unkillable included, than this plus one for each GPU.
  static constexpr std::size_t kSpareProbes = 8;

  Supervisor(Vendor vendor, ProbeHost& host, Time now);

  // Events. Call `Advance` after any of them.
  void Configure(std::chrono::nanoseconds interval, Collectors disabled, Time now);
  void OnReport(ProbeId id, wire::ProbeReport report, Time now);
  void OnExit(ProbeId id, const std::string& how, Time now);
  /// A GPU is read only once it is watched. Until then it is only identified.
  void Watch(int ordinal, bool watched, Time now);
  /// While a GPU is missed, the driver is opened afresh now and then to look for it. Tells whether
  /// this is a change.
  bool SetSearching(bool searching) { return std::exchange(searching_, searching) != searching; }

  /// An absent driver that nothing points to is looked for only once a minute. Tells whether this
  /// is a change.
  bool SetExpected(bool expected) { return std::exchange(expected_, expected) != expected; }

  /// These GPUs, by UUID, are glanced at between rounds even while they have no process.
  void Attend(std::set<std::string> uuids) { attended_ = std::move(uuids); }

  /// Has every GPU read once more, as soon as its last reading is old enough for rates.
  void Hurry();

  /// Has each GPU's next reading take the slow values too.
  void ReadEverythingNext();

  /// While it is, there is no probe, and the GPUs stay listed without readings.
  void SetDetached(bool detached, Time now);

  /// Starts out detached, with the driver and the GPUs as an earlier agent last saw them.
  void StartDetached(DriverStatus driver, const std::vector<Identity>& gpus, Time now);

  /// Does all that is due, and gives the time by which it must be called again.
  Time Advance(Time now);

  const DriverStatus& Driver() const { return driver_; }
  const std::vector<Slot>& Slots() const { return slots_; }
  PcieDistance DistanceBetween(const std::string& uuid, const std::string& peer) const;
  std::size_t ProbeCount() const { return probes_.size(); }

  /// Whether an answer is expected at any moment.
  bool RoundInProgress() const;
  /// Whether the driver or a slot has changed since this was last called.
  bool TakeChange() { return std::exchange(changed_, false); }

 private:
  static constexpr ProbeId kNone = -1;

  /// One probe's dealings with one GPU.
  struct Job {
    bool identified = false;
    bool hurried = false;  // The last request came early, to finish warming up.
    bool again = false;    // The next one is to come early.
    bool thorough = false;
    Time next_at;
    Time answered_at;
    std::optional<Time> heard_at;  // Set while a request is open: its time, or that of progress.
  };

  struct Probe {
    Time started;
    std::optional<int> isolates;  // The ordinal that it was started for, unless it is a shared one.
    bool open = false;
    bool stopping = false;
    bool surveyed = false;
    std::map<int, Job> jobs = {};
  };

  /// Who reads one GPU, and how far it is trusted.
  struct Custody {
    ProbeId reader = kNone;  // The probe whose word counts, until the one meant for it answers.
    Time answer_due;
    bool isolated = false;
    bool saw_crash =
        false;  // Then the driver is not suspected of hanging, and its solo need not wait.
    ProbeId solo = kNone;
    std::optional<Time> sound_since = {};
    Time retry_at = {};
    Backoff retry{std::chrono::milliseconds(500), std::chrono::seconds(15)};
    Backoff timeout{std::chrono::seconds(4), std::chrono::seconds(30)};
    Backoff probation{std::chrono::seconds(10), std::chrono::minutes(10)};
  };

  bool OnDriver(ProbeId id, const DriverStatus& status, int count, Time now);
  void OnAnswer(ProbeId id, wire::GpuReply answer, Time now);
  void OnFault(ProbeId id, int ordinal, wire::Fault fault);
  void OnSample(ProbeId id, wire::GpuReply answer, Time now);
  void OnCrash(ProbeId id, const Probe& probe, const std::string& how, Time now);

  void ForgivePause(Time now);
  void IsolateStalled(Time now);
  void EndProbations(Time now);
  void TendShared(Time now);
  void TendSolo(int ordinal, Time now);
  void AddIfDue(Job& job, int ordinal, Time now, wire::ProbeRequest& request);
  void Ask(Time now);
  void AskForSurvey();
  void MarkUnresponsive(Time now);
  void StopUnneeded();

  void Isolate(int ordinal);
  void SetFault(int ordinal, wire::Fault fault);
  void SetDriver(DriverStatus status);
  void FailDriver(DriverState state, std::string message);
  void Enumerate(int count, ProbeId survivor, Time now);
  Result<ProbeId> Start(std::optional<int> isolates, Time now);
  void Stop(ProbeId id);
  void Disown(ProbeId id);

  bool Wanted(int ordinal) const;
  bool IsAskedAbout(ProbeId id, int ordinal) const;
  bool IsAttended(int ordinal) const;
  /// When the probe was last heard of about the GPU, if it owes an answer.
  std::optional<Time> OwesSince(ProbeId id, int ordinal) const;
  bool MayStart(std::optional<int> isolates) const;
  bool SharedIsOpen() const;
  ProbeId TargetOf(int ordinal) const;
  Time NextRound(Time now) const;
  /// Whether `time` has come. If not, `Advance` will ask to be called then.
  bool Reached(Time time, Time now);

  ProbeHost& host_;
  Time epoch_;
  Time wake_;
  std::chrono::nanoseconds interval_ = std::chrono::seconds(1);
  Collectors disabled_;
  std::set<std::string> attended_;

  DriverStatus driver_;
  std::vector<Slot> slots_;
  std::vector<Custody> custody_;  // Parallel to the slots.
  std::map<std::pair<std::string, std::string>, PcieDistance> distances_;
  int unanswered_surveys_ = 0;
  bool changed_ = false;

  std::map<ProbeId, Probe> probes_;
  ProbeId shared_ = kNone;
  Time shared_retry_at_;
  Backoff shared_retry_{std::chrono::milliseconds(250), std::chrono::seconds(8)};
  Backoff opening_patience_{std::chrono::seconds(16), std::chrono::seconds(64)};
  bool detached_ = false;
  bool expected_ = true;
  bool searching_ = false;
  Backoff search_{std::chrono::seconds(2), std::chrono::seconds(30)};
};

}  // namespace gpuward::agent
