#include "agent/sampling/supervisor.h"

#include <algorithm>
#include <ranges>

namespace gpuward::agent {
namespace {

using namespace std::chrono_literals;
using wire::Fault;
using wire::FaultKind;

// Just over the 100 ms that GPM needs between two samples.
constexpr auto kWarmUp = 110ms;
// GPUs that were isolated together go back together, so that the shared probe is replaced once.
constexpr auto kProbationSlack = 3s;
constexpr auto kLongestUnnoticedPause = 1s;
// Whatever the interval, a round follows a change on an attended GPU within this time, so that the
// energy before and after a process came or went is measured and not estimated.
constexpr auto kLongestRoundInUse = 1s;
constexpr auto kLongLife = 30s;
constexpr auto kPauseForUnexpected = 52s;
// Attaching a GPU without persistence mode takes seconds, and they may be attached one by one.
constexpr auto kLongestStall = 20s;
// No one GPU can be blamed if the survey crashes or hangs, so it is given up instead.
constexpr int kMaxUnansweredSurveys = 2;

constexpr const char* kOpeningHangs = "opening the driver takes long, or hangs";
constexpr const char* kDetachedMessage = "the agent has let go of its driver";

/// Whether a probe that has these jobs, and finds this GPU at the ordinal, numbers the GPUs
/// otherwise than the probes before it.
bool Contradicts(const Identity& found, int ordinal, const std::vector<Slot>& slots,
                 const auto& jobs) {
  if (slots[ordinal].identity) return slots[ordinal].identity->uuid != found.uuid;
  const auto elsewhere = std::ranges::find(slots, std::optional(found), &Slot::identity);
  if (elsewhere == slots.end()) return false;
  // If the driver itself lists a GPU twice, starting again would never end.
  const auto job = jobs.find(static_cast<int>(elsewhere - slots.begin()));
  return job == jobs.end() || !job->second.identified;
}

}  // namespace

Supervisor::Supervisor(Vendor vendor, ProbeHost& host, Time now)
    : host_(host), epoch_(now), wake_(now), driver_{.vendor = vendor} {}

void Supervisor::Configure(std::chrono::nanoseconds interval, Collectors disabled, Time now) {
  interval_ = interval;
  disabled_ = disabled;
  epoch_ = now;
  if (disabled.Has(Collector::kTopology)) distances_.clear();
  unanswered_surveys_ = 0;
  for (Probe& probe : probes_ | std::views::values) {
    for (Job& job : probe.jobs | std::views::values) job.next_at = now;
  }
  for (Custody& custody : custody_) custody.answer_due = std::min(custody.answer_due, now);
  // A fresh probe holds nothing of a GPU that is now left out, and finds any that was added.
  if (SharedIsOpen()) shared_ = kNone;
}

void Supervisor::Watch(int ordinal, bool watched, Time now) {
  Slot& slot = slots_[ordinal];
  if (slot.watched == watched) return;
  slot = {.identity = slot.identity, .sample = {}, .fault = {}, .watched = watched};
  custody_[ordinal].answer_due = now;
  if (!watched) custody_[ordinal] = {.answer_due = now};
  if (detached_ && Wanted(ordinal)) SetFault(ordinal, {FaultKind::kDetached, kDetachedMessage});
  changed_ = true;
}

void Supervisor::Hurry() {
  for (Probe& probe : probes_ | std::views::values) {
    for (Job& job : probe.jobs | std::views::values) {
      job.again = job.heard_at.has_value();
      if (job.identified) job.next_at = std::min(job.next_at, job.answered_at + kWarmUp);
    }
  }
}

void Supervisor::ReadEverythingNext() {
  for (Probe& probe : probes_ | std::views::values) {
    for (Job& job : probe.jobs | std::views::values) job.thorough = true;
  }
}

void Supervisor::SetDetached(bool detached, Time now) {
  if (std::exchange(detached_, detached) == detached) return;
  for (const ProbeId id : probes_ | std::views::keys) Stop(id);
  shared_retry_at_ = now;
  shared_retry_.Reset();
  for (int ordinal = 0; ordinal < std::ssize(slots_); ++ordinal) {
    custody_[ordinal] = {.answer_due = now + kLongestStall};
    slots_[ordinal].fault.reset();
    if (detached && Wanted(ordinal)) SetFault(ordinal, {FaultKind::kDetached, kDetachedMessage});
  }
}

void Supervisor::StartDetached(DriverStatus driver, const std::vector<Identity>& gpus, Time now) {
  SetDriver(std::move(driver));
  // No probe will come to settle a driver that has never been opened.
  if (driver_.state == DriverState::kStarting) FailDriver(DriverState::kError, kDetachedMessage);
  Enumerate(static_cast<int>(gpus.size()), kNone, now);
  for (std::size_t ordinal = 0; ordinal < gpus.size(); ++ordinal) {
    if (!gpus[ordinal].uuid.empty()) slots_[ordinal].identity = gpus[ordinal];
  }
  SetDetached(true, now);
}

void Supervisor::OnReport(ProbeId id, wire::ProbeReport report, Time now) {
  Probe& probe = probes_.at(id);
  if (probe.stopping || (report.driver && !OnDriver(id, *report.driver, report.count, now))) return;
  for (wire::GpuReply& answer : report.answers) {
    const auto job = probe.jobs.find(answer.ordinal);
    if (!probe.stopping && job != probe.jobs.end() && job->second.heard_at) {
      OnAnswer(id, std::move(answer), now);
    }
  }
  if (probe.stopping) return;
  for (const int ordinal : report.progressing) {
    const auto job = probe.jobs.find(ordinal);
    if (job == probe.jobs.end() || !job->second.heard_at) continue;
    job->second.heard_at = now;
    // A suspect's new probe gets as far as the call that hangs. That must not buy it more time.
    Custody& custody = custody_[ordinal];
    if (!custody.isolated || custody.sound_since) custody.answer_due = now;
  }
  for (const int ordinal : report.changed) {
    const auto job = probe.jobs.find(ordinal);
    if (job == probe.jobs.end() || interval_ <= kLongestRoundInUse) continue;
    job->second.next_at =
        std::min(job->second.next_at, job->second.answered_at + kLongestRoundInUse);
  }
  for (const wire::PeerPath& route : report.routes) {
    unanswered_surveys_ = 0;
    if (route.path.distance == PcieDistance::kUnknown) continue;
    distances_[std::minmax(route.uuid, route.path.peer_uuid)] = route.path.distance;
    changed_ = true;
  }
}

bool Supervisor::OnDriver(ProbeId id, const DriverStatus& status, int count, Time now) {
  Probe& probe = probes_.at(id);
  if (id == shared_) SetDriver(status);
  if (status.state != DriverState::kOk) {
    if (id == shared_) {
      shared_retry_at_ = now + shared_retry_.Next();
    } else if (probe.isolates && custody_[*probe.isolates].solo == id) {
      custody_[*probe.isolates].retry_at = now + custody_[*probe.isolates].retry.Next();
      if (SharedIsOpen()) shared_ = kNone;  // Its word on the driver is out of date.
    }
    Stop(id);
    return false;
  }
  // A probe speaks of a sound driver again only if its list of GPUs has changed.
  const bool again = std::exchange(probe.open, true);
  if (id == shared_) opening_patience_.Reset();
  if (again || count != std::ssize(slots_)) Enumerate(count, shared_ == id ? id : kNone, now);
  return !probe.stopping;
}

void Supervisor::OnAnswer(ProbeId id, wire::GpuReply answer, Time now) {
  const int ordinal = answer.ordinal;
  Slot& slot = slots_[ordinal];
  Job& job = probes_.at(id).jobs.at(ordinal);
  job.heard_at.reset();
  job.answered_at = now;
  job.next_at =
      std::exchange(job.again, false) ? std::min(NextRound(now), now + kWarmUp) : NextRound(now);
  job.identified = !answer.fault;
  if (answer.identity && Contradicts(*answer.identity, ordinal, slots_, probes_.at(id).jobs)) {
    Enumerate(static_cast<int>(slots_.size()), kNone, now);  // The driver has reordered its GPUs.
    return;
  }
  if (!IsAskedAbout(id, ordinal)) return;

  if (answer.fault) {
    OnFault(id, ordinal, *std::move(answer.fault));
  } else if (answer.sample) {
    OnSample(id, std::move(answer), now);
  } else {
    job.next_at = now;
    if (!slot.watched) slot.fault.reset();
    changed_ = changed_ || slot.identity != answer.identity;
    slot.identity = std::move(answer.identity);
  }
}

void Supervisor::OnFault(ProbeId id, int ordinal, Fault fault) {
  Custody& custody = custody_[ordinal];
  // Another probe would be denied just the same.
  if (fault.kind != FaultKind::kDenied) Isolate(ordinal);
  const bool read_elsewhere =
      custody.reader != id && custody.reader != kNone && slots_[ordinal].sample;
  if (read_elsewhere) return;
  custody.reader = id;
  SetFault(ordinal, std::move(fault));
}

void Supervisor::OnSample(ProbeId id, wire::GpuReply answer, Time now) {
  Slot& slot = slots_[answer.ordinal];
  Custody& custody = custody_[answer.ordinal];
  Job& job = probes_.at(id).jobs.at(answer.ordinal);
  job.hurried = answer.warming_up && !job.hurried;
  if (job.hurried) job.next_at = now + kWarmUp;
  const bool taking_over = custody.reader != kNone && custody.reader != id && slot.sample;
  if (job.hurried && taking_over) return;

  slot.sample = std::move(answer.sample);
  slot.warming_up = job.hurried;
  slot.fault.reset();
  changed_ = true;
  custody.reader = id;
  custody.answer_due = job.next_at;
  if (custody.isolated && !custody.sound_since) custody.sound_since = now;
}

void Supervisor::OnExit(ProbeId id, const std::string& how, Time now) {
  const Probe probe = std::move(probes_.extract(id).mapped());
  if (!probe.stopping) OnCrash(id, probe, how, now);
  Disown(id);
}

void Supervisor::OnCrash(ProbeId id, const Probe& probe, const std::string& how, Time now) {
  if (id == shared_) {
    if (now - probe.started > kLongLife) shared_retry_.Reset();
    shared_retry_at_ = now + shared_retry_.Next();
    if (!probe.open)
      FailDriver(DriverState::kError, "the probe " + how + " while opening the driver");
    shared_ = kNone;
  }
  const bool solo = probe.isolates && custody_[*probe.isolates].solo == id;
  if (solo) custody_[*probe.isolates].retry_at = now + custody_[*probe.isolates].retry.Next();
  for (const auto& [ordinal, job] : probe.jobs) {
    if (!job.heard_at || !Wanted(ordinal)) continue;
    if (solo) {
      OnFault(id, ordinal, {FaultKind::kCrashed, "the probe " + how + " while reading it"});
    } else {
      Isolate(ordinal);
      custody_[ordinal].saw_crash = true;
    }
  }
}

Time Supervisor::Advance(Time now) {
  ForgivePause(now);
  wake_ = now + 1h;
  if (detached_) return wake_;
  IsolateStalled(now);
  EndProbations(now);
  StopUnneeded();
  TendShared(now);
  for (int ordinal = 0; ordinal < std::ssize(slots_); ++ordinal) TendSolo(ordinal, now);
  Ask(now);
  AskForSurvey();
  MarkUnresponsive(now);
  return wake_;
}

// If the agent was itself stopped or starved, the silence says nothing about the GPUs.
void Supervisor::ForgivePause(Time now) {
  if (now - wake_ < kLongestUnnoticedPause) return;
  for (Custody& custody : custody_) custody.answer_due = std::max(custody.answer_due, now);
  for (Probe& probe : probes_ | std::views::values) {
    if (!probe.open) probe.started = now;
    for (Job& job : probe.jobs | std::views::values) {
      if (job.heard_at) job.heard_at = now;
    }
  }
}

void Supervisor::IsolateStalled(Time now) {
  const ProbeId shared = shared_;  // The first to be isolated retires it.
  for (int ordinal = 0; ordinal < std::ssize(slots_); ++ordinal) {
    if (!Wanted(ordinal)) continue;
    Custody& custody = custody_[ordinal];
    const auto stalled = [&](ProbeId id, std::chrono::nanoseconds span) {
      const std::optional<Time> since = OwesSince(id, ordinal);
      return since && Reached(*since + span, now);
    };
    if (!custody.isolated && stalled(shared, kStalledAfter)) {
      if (custody.reader == kNone) custody.reader = shared;  // Its answer may yet come.
      Isolate(ordinal);
    }
    if (custody.reader == custody.solo || !stalled(custody.reader, kStalledAfter)) continue;
    Isolate(ordinal);
    const bool replaceable = custody.solo != kNone && probes_.at(custody.solo).open;
    if (replaceable && stalled(custody.reader, kLongestStall)) custody.reader = kNone;
  }
}

void Supervisor::EndProbations(Time now) {
  if (!SharedIsOpen()) return;
  const auto end_of = [](const Custody& c) { return *c.sound_since + c.probation.Peek(); };
  if (std::ranges::none_of(
          custody_, [&](const Custody& c) { return c.sound_since && Reached(end_of(c), now); })) {
    return;
  }
  for (Custody& custody : custody_) {
    if (!custody.sound_since || end_of(custody) > now + kProbationSlack) continue;
    custody.probation.Next();
    custody.retry.Reset();
    custody.timeout.Reset();
    custody.isolated = false;
    custody.solo = kNone;
    custody.sound_since.reset();
  }
  shared_ = kNone;
}

void Supervisor::TendShared(Time now) {
  if (SharedIsOpen()) {
    if (!searching_ && !slots_.empty()) {
      search_.Reset();
    } else if (Reached(probes_.at(shared_).started + search_.Peek(), now)) {
      search_.Next();
      shared_ = kNone;
      StopUnneeded();
    }
  } else if (shared_ != kNone) {
    const Time started = probes_.at(shared_).started;
    if (Reached(started + kUnresponsiveAfter, now)) {
      FailDriver(DriverState::kUnresponsive, kOpeningHangs);
    }
    if (Reached(started + opening_patience_.Peek(), now)) {
      opening_patience_.Next();  // It may be only slow, so wait longer next time.
      Stop(shared_);
    }
  }

  const bool unhurried = !expected_ && driver_.state == DriverState::kAbsent;
  if (shared_ == kNone && Reached(shared_retry_at_ + (unhurried ? kPauseForUnexpected : 0s), now) &&
      MayStart(std::nullopt)) {
    const Result<ProbeId> started = Start(std::nullopt, now);
    shared_ = started.value_or(kNone);
    shared_retry_at_ = started ? now : now + shared_retry_.Next();
    Reached(started ? now + kUnresponsiveAfter : shared_retry_at_, now);
    if (!started) FailDriver(DriverState::kError, started.error().message);
  }

  // With the driver gone, so is its numbering. A hung one may still come back as it was.
  const bool gone =
      driver_.state != DriverState::kOk && driver_.state != DriverState::kUnresponsive;
  if (gone && !slots_.empty() &&
      std::ranges::all_of(custody_, [](const Custody& c) { return c.reader == kNone; })) {
    Enumerate(0, shared_, now);
  }
}

void Supervisor::TendSolo(int ordinal, Time now) {
  Custody& custody = custody_[ordinal];
  if (!custody.isolated) return;
  if (!Wanted(ordinal)) {
    custody = {.answer_due = now};
    StopUnneeded();
    return;
  }
  if (custody.solo != kNone && slots_[ordinal].fault) {
    // A call may never return though new ones would, and a library may never see a GPU come back.
    const std::optional<Time> asked = OwesSince(custody.solo, ordinal);
    const Time tried_until = probes_.at(custody.solo).started + custody.timeout.Peek();
    if (Reached(std::max(tried_until, asked ? *asked + kStalledAfter : now), now)) {
      custody.timeout.Next();
      custody.solo = kNone;
      StopUnneeded();
    }
  }
  // While the shared probe cannot open the driver, more probes would only hang beside it.
  const bool may_open = SharedIsOpen() || custody.saw_crash;
  if (custody.solo == kNone && may_open && Reached(custody.retry_at, now) && MayStart(ordinal)) {
    custody.saw_crash = false;
    custody.solo = Start(ordinal, now).value_or(kNone);
    if (custody.solo == kNone) custody.retry_at = now + custody.retry.Next();
    Reached(custody.solo == kNone ? custody.retry_at : now + custody.timeout.Peek(), now);
  }
}

void Supervisor::AddIfDue(Job& job, int ordinal, Time now, wire::ProbeRequest& request) {
  if (job.heard_at || !Reached(job.next_at, now)) return;
  job.heard_at = now;
  Reached(now + kStalledAfter, now);
  (job.identified && slots_[ordinal].watched ? request.read : request.identify).push_back(ordinal);
  if (job.identified && IsAttended(ordinal)) request.attended.push_back(ordinal);
  if (std::exchange(job.thorough, false)) request.thorough.push_back(ordinal);
}

void Supervisor::Ask(Time now) {
  for (auto& [id, probe] : probes_) {
    if (!probe.open || probe.stopping) continue;
    wire::ProbeRequest request{.disabled = disabled_};
    for (int ordinal = 0; ordinal < std::ssize(slots_); ++ordinal) {
      if (IsAskedAbout(id, ordinal)) AddIfDue(probe.jobs[ordinal], ordinal, now, request);
    }
    if (!request.identify.empty() || !request.read.empty()) host_.Send(id, request);
  }
}

void Supervisor::AskForSurvey() {
  if (!SharedIsOpen() || probes_.at(shared_).surveyed || disabled_.Has(Collector::kTopology) ||
      unanswered_surveys_ >= kMaxUnansweredSurveys) {
    return;
  }
  wire::ProbeRequest request{.disabled = disabled_};
  bool any_unknown = false;
  for (int ordinal = 0; ordinal < std::ssize(slots_); ++ordinal) {
    const Slot& slot = slots_[ordinal];
    if (!Wanted(ordinal) || custody_[ordinal].isolated || slot.fault) continue;
    if (custody_[ordinal].reader != shared_ || !slot.sample) return;
    for (const int peer : request.survey) {
      any_unknown =
          any_unknown || DistanceBetween(slot.identity->uuid, slots_[peer].identity->uuid) ==
                             PcieDistance::kUnknown;
    }
    request.survey.push_back(ordinal);
  }
  probes_.at(shared_).surveyed = !request.survey.empty();
  if (!any_unknown) return;
  ++unanswered_surveys_;
  host_.Send(shared_, request);
}

void Supervisor::MarkUnresponsive(Time now) {
  int wanted = 0;
  int hung = 0;
  for (int ordinal = 0; ordinal < std::ssize(slots_); ++ordinal) {
    if (!Wanted(ordinal)) continue;
    // Another fault stands while the GPU waits for its next probe. It gives way once a call hangs.
    const std::optional<Time> since = slots_[ordinal].fault ? OwesSince(TargetOf(ordinal), ordinal)
                                                            : custody_[ordinal].answer_due;
    if (since && Reached(*since + kUnresponsiveAfter, now)) {
      SetFault(ordinal, {FaultKind::kHung, "a call to the driver does not return"});
    }
    ++wanted;
    if (slots_[ordinal].fault && slots_[ordinal].fault->kind == FaultKind::kHung) ++hung;
  }
  if (hung > 0 && hung == wanted && shared_ != kNone && !SharedIsOpen()) {
    FailDriver(DriverState::kUnresponsive, kOpeningHangs);
  }
}

void Supervisor::StopUnneeded() {
  for (const auto& [id, probe] : probes_) {
    const bool needed = id == shared_ || std::ranges::any_of(custody_, [&](const Custody& c) {
                          return c.reader == id || c.solo == id;
                        });
    if (!needed) Stop(id);
  }
}

void Supervisor::Isolate(int ordinal) {
  Custody& custody = custody_[ordinal];
  if (shared_ != kNone && probes_.at(shared_).jobs.contains(ordinal)) shared_ = kNone;
  custody.isolated = true;
  custody.sound_since.reset();
}

void Supervisor::SetFault(int ordinal, Fault fault) {
  Slot& slot = slots_[ordinal];
  changed_ = changed_ || slot.fault != fault;
  slot.fault = std::move(fault);
  slot.sample.reset();
  slot.warming_up = false;
  custody_[ordinal].sound_since.reset();
}

void Supervisor::SetDriver(DriverStatus status) {
  if (status.simulation.empty()) status.simulation = driver_.simulation;
  changed_ = changed_ || driver_ != status;
  driver_ = std::move(status);
}

void Supervisor::FailDriver(DriverState state, std::string message) {
  DriverStatus status = driver_;
  status.state = state;
  status.message = std::move(message);
  SetDriver(std::move(status));
}

// Ordinals from before mean nothing now, so every probe that used them goes.
void Supervisor::Enumerate(int count, ProbeId survivor, Time now) {
  for (auto& [id, probe] : probes_) {
    const bool untouched = id == survivor && probe.jobs.empty();
    if (!untouched) Stop(id);
  }
  slots_.assign(count, {});
  custody_.assign(count, {.answer_due = now});
  changed_ = true;
}

Result<ProbeId> Supervisor::Start(std::optional<int> isolates, Time now) {
  const ProbeId id = TRY(host_.Start());
  probes_[id] = {.started = now, .isolates = isolates};
  return id;
}

void Supervisor::Stop(ProbeId id) {
  Probe& probe = probes_.at(id);
  if (std::exchange(probe.stopping, true)) return;
  probe.jobs.clear();
  host_.Stop(id);
  Disown(id);
}

void Supervisor::Disown(ProbeId id) {
  if (shared_ == id) shared_ = kNone;
  for (Custody& custody : custody_) {
    if (custody.reader == id) custody.reader = kNone;
    if (custody.solo == id) custody.solo = kNone;
  }
}

std::optional<Time> Supervisor::OwesSince(ProbeId id, int ordinal) const {
  if (id == kNone) return std::nullopt;
  const auto& jobs = probes_.at(id).jobs;
  const auto job = jobs.find(ordinal);
  return job == jobs.end() ? std::nullopt : job->second.heard_at;
}

bool Supervisor::IsAskedAbout(ProbeId id, int ordinal) const {
  return Wanted(ordinal) && (id == TargetOf(ordinal) || id == custody_[ordinal].reader);
}

bool Supervisor::IsAttended(int ordinal) const {
  return slots_[ordinal].identity && attended_.contains(slots_[ordinal].identity->uuid);
}

bool Supervisor::Wanted(int ordinal) const {
  return slots_[ordinal].watched || !slots_[ordinal].identity;
}

// A probe that the kernel will not let die is stuck where its successor would be.
bool Supervisor::MayStart(std::optional<int> isolates) const {
  const bool predecessor_lives = std::ranges::any_of(probes_, [&](const auto& entry) {
    const Probe& probe = entry.second;
    return probe.stopping && probe.isolates == isolates && (isolates || !probe.open);
  });
  return !predecessor_lives && probes_.size() < slots_.size() + kSpareProbes;
}

bool Supervisor::SharedIsOpen() const { return shared_ != kNone && probes_.at(shared_).open; }

ProbeId Supervisor::TargetOf(int ordinal) const {
  return custody_[ordinal].isolated ? custody_[ordinal].solo : shared_;
}

Time Supervisor::NextRound(Time now) const {
  return epoch_ + ((now - epoch_) / interval_ + 1) * interval_;
}

bool Supervisor::Reached(Time time, Time now) {
  if (time > now) wake_ = std::min(wake_, time);
  return time <= now;
}

PcieDistance Supervisor::DistanceBetween(const std::string& uuid, const std::string& peer) const {
  const auto found = distances_.find(std::minmax(uuid, peer));
  return found == distances_.end() ? PcieDistance::kUnknown : found->second;
}

bool Supervisor::RoundInProgress() const {
  return std::ranges::any_of(probes_ | std::views::values, [&](const Probe& probe) {
    return std::ranges::any_of(probe.jobs, [&](const auto& entry) {
      return entry.second.heard_at && !slots_[entry.first].fault;
    });
  });
}

}  // namespace gpuward::agent
