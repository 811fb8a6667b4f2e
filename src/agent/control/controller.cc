#include "agent/control/controller.h"

#include <unistd.h>

#include <algorithm>

#include "base/log.h"
#include "base/system/random.h"
#include "config/instructions.h"
#include "host/users.h"

namespace gpuward::agent {
namespace {

using namespace std::chrono_literals;
using enum Action;

constexpr auto kLookPeriod = 10ms;
constexpr auto kTimeToLetGo = 5s;
constexpr auto kTimeToSurveyOthers = 5s;
constexpr auto kOperatorTimeout = 30s;

/// The vendors whose drivers nobody else may hold while a reset or a change of MIG mode is made.
std::set<Vendor> InTheWay(const CommandPlan& plan) {
  std::set<Vendor> vendors;
  for (const PlanStep& step : plan) {
    const Action action = step.instruction.action;
    if ((action == kReset || action == kMig) && step.change.outcome == Outcome::kPlanned)
      vendors.insert(step.gpu.vendor);
  }
  return vendors;
}

/// The other commands go ahead even if they cannot be stored, so that no full disk keeps the agent
/// blind, a node drained or the GPU Operator waiting.
bool MustBeStored(const Command& command) {
  return !command.Has(kAttach) && !command.Has(kHealthClear) && !command.Has(kHealthAccept) &&
         command.who != kGpuOperator;
}

std::string_view StateOf(const wire::DetachRecord& record) {
  if (record.by_command) return "detached";
  return record.operator_label.empty() ? "attached" : "paused";
}

void TakeChanges(Receipt& receipt, const CommandPlan& plan) {
  receipt.changes.clear();
  for (const PlanStep& step : plan) receipt.changes.push_back(step.change);
  receipt.Conclude();
}

}  // namespace

Controller::Controller(net::EventLoop& loop, const Machine& machine, std::string journal,
                       std::string detach_file, Sampler& sampler, FastSampling& fast_sampling,
                       Recorder& recorder, Done on_receipt)
    : control_probes_(std::make_shared<ControlProbeClient>(machine)),
      sampler_(sampler),
      fast_sampling_(fast_sampling),
      recorder_(recorder),
      on_receipt_(std::move(on_receipt)),
      detach_file_(std::move(detach_file)),
      detached_(ReadDetachFile(detach_file_, machine.BootId())),
      journal_(std::make_shared<Journal>(std::move(journal))),
      filing_(loop),
      probing_(loop),
      naming_(loop),
      look_(loop, [this] { std::exchange(look_again_, {})(); }),
      operator_pause_ends_(loop,
                           [this] { FollowGpuOperator("", [](const std::optional<Error>&) {}); }) {
  sampler_.StartDetached(DetachedVendors(detached_), detached_.drivers);
  if (!detached_.operator_label.empty()) operator_pause_ends_.After(kOperatorPauseLife);
}

Controller::~Controller() { filing_.Drain(2s); }

void Controller::Submit(Command command, std::chrono::nanoseconds deadline, Done done) {
  if (IsWorkingOn(command.id)) {
    Receipt receipt = Blank(std::move(command));
    receipt.error = Error{ErrorCode::kBusy, "a command with this id is under way"};
    done(receipt);
  } else if (waiting_.size() == kMaxWaiting) {
    Reject(std::move(command),
           {ErrorCode::kBusy, fmt::format("{} commands are waiting already", kMaxWaiting),
            "try again"},
           std::move(done));
  } else {
    open_ids_.insert(command.id);
    waiting_.push_back({std::move(command), deadline, std::move(done)});
    TakeNext();
  }
}

net::AwaitCallback<Controller::Permission> Controller::PermissionOf(net::Peer peer,
                                                                    std::string group) {
  const uid_t uid = *peer.uid;
  const bool privileged = uid == 0 || uid == geteuid();
  // A directory service that hangs must not keep root waiting.
  if (uid == 0 || naming_.Waiting() >= kMaxWaiting) {
    return net::AwaitCallback<Permission>(
        [known = Permission{privileged, uid == 0 ? "root" : std::to_string(uid)}](
            const auto& give) { give(known); });
  }
  return naming_.Run([uid, privileged, groups = std::move(peer.groups), group = std::move(group)] {
    const std::optional<gid_t> operators = FindGroup(group);
    return Permission{privileged || (operators && std::ranges::count(groups, *operators) > 0),
                      UserName(uid)};
  });
}

net::Coroutine Controller::SubmitFor(net::Peer peer, std::string group, Command command,
                                     Done done) {
  const auto deadline = SinceBoot() + command.timeout;
  const auto [permitted, name] = co_await PermissionOf(std::move(peer), std::move(group));
  command.who = "user:" + name;
  if (permitted) {
    Submit(std::move(command), deadline, std::move(done));
    co_return;
  }
  const Error why{ErrorCode::kNotPermitted, fmt::format("{} may not change GPUs", name),
                  "that takes root, the agent's user, or the group that control.group names"};
  command.id = RandomHex(8);  // With one of their own choice, they could stop another's command.
  if (strangers_.Take(SinceBoot())) {
    Reject(std::move(command), why, std::move(done));
  } else {
    Receipt receipt = Blank(std::move(command));
    receipt.Reject(why);
    done(receipt);
  }
}

void Controller::FollowGpuOperator(const std::string& label,
                                   std::function<void(const std::optional<Error>&)> done) {
  if (!label.empty() || !detached_.operator_label.empty())
    operator_pause_ends_.After(kOperatorPauseLife);
  if (following_operator_ || !TheNode().ready) {
    done(Error{ErrorCode::kBusy, "the agent is starting, or is still acting on the last change"});
  } else if (label.empty() == detached_.operator_label.empty()) {
    done({});
  } else {
    following_operator_ = true;
    Submit({.id = RandomHex(8),
            .time = std::chrono::system_clock::now(),
            .who = std::string(kGpuOperator),
            .instructions = {{label.empty() ? kAttach : kDetach, label}},
            .force = true,
            .timeout = kOperatorTimeout},
           SinceBoot() + kOperatorTimeout, [this, done = std::move(done)](const Receipt& receipt) {
             following_operator_ = false;
             done(receipt.error);
           });
  }
}

net::Coroutine Controller::Reject(Command command, Error why, Done done) {
  Receipt receipt = Blank(std::move(command));
  receipt.Reject(std::move(why));
  const auto earlier =
      co_await InJournal([receipt](Journal& journal) { return journal.Enter(receipt, false); });
  if (earlier && !*earlier) on_receipt_(receipt);
  // Without its journal the agent cannot say that a command has never run.
  if (!earlier && receipt.outcome == Outcome::kExpired) {
    receipt.outcome = Outcome::kUnknown;
    receipt.error->message =
        "its time is up, but the node cannot use its journal: " + earlier.error().message;
  }
  done(earlier.value_or(std::nullopt).value_or(receipt));
}

void Controller::TakeNext() {
  if (working_ || waiting_.empty()) return;
  working_ = true;
  Request request = std::move(waiting_.front());
  waiting_.pop_front();
  Consider(std::move(request));
}

Result<CommandPlan> Controller::DraftFor(const Command& command) const {
  if (!TheNode().ready) return Fail(ErrorCode::kBusy, "the agent is still starting", "try again");
  const std::vector<CommandTarget> targets = TRY(TargetsOf(command, TheNode().gpus));
  if (!detached_.by_command) TRY(CheckDetach(command, recorder_.TheJobs().Running()));
  return DraftPlan(targets, TRY(config::CheckOrders(command.instructions)));
}

net::Coroutine Controller::Consider(Request request) {
  const Command& command = request.command;
  // For these it is the last reading that says who is on a GPU, and which instances it has.
  if (command.Has(kReset) || command.Has(kMigDelete))
    co_await net::Until([&](net::Task go) { fast_sampling_.AwaitRound(std::move(go)); });

  Result<CommandPlan> plan = DraftFor(command);
  if (plan && NeedsProbe(plan->front().instruction.action))
    plan = co_await probing_.Run(
        [hands = control_probes_, draft = *plan, deadline = request.deadline] {
          return hands->Survey(draft, deadline);
        });
  if (plan) plan = ValidatePlan(*std::move(plan), command, TheNode());
  if (plan && SinceBoot() > request.deadline)
    plan = Fail(ErrorCode::kExpired, "its time was up before it could start");

  Receipt receipt = Blank(command);
  plan ? TakeChanges(receipt, *plan) : receipt.Reject(plan.error());
  if (command.Has(kMigProfiles)) {
    Finish(request, receipt, false);
    co_return;
  }
  const bool acts = receipt.outcome == Outcome::kPlanned && !command.dry_run;
  if (acts) {
    receipt.outcome = Outcome::kUnknown;
    receipt.error = Error{ErrorCode::kInterrupted, "it has begun, and no end is recorded"};
    for (Change& change : receipt.changes)
      change.outcome = change.outcome == Outcome::kPlanned ? Outcome::kUnknown : change.outcome;
  }
  const auto earlier = co_await InJournal(
      [receipt, acts](Journal& journal) { return journal.Enter(receipt, acts); });
  if (earlier && *earlier) {
    Finish(request, AnswerToRepeat(**earlier, command), false);
  } else if (acts && (earlier || !MustBeStored(command))) {
    Carry(std::move(request), *std::move(plan));
  } else {
    if (acts)
      receipt.Reject({ErrorCode::kNotRecorded,
                      "it cannot be journalled: " + earlier.error().message, earlier.error().hint});
    Finish(request, receipt, true);
  }
}

net::Coroutine Controller::Carry(Request request, CommandPlan plan) {
  const Command& command = request.command;
  if (command.Has(kDetach) || command.Has(kAttach)) {
    // It is stored first, so that no later agent opens a driver that this one has closed.
    const Result<> stored =
        co_await filing_.Run([path = detach_file_, record = DetachRecordAfter(command)] {
          return WriteDetachFile(path, record);
        });
    SwitchDetach(plan.front().change, command, stored);
  }
  const std::set<Vendor> detached = DetachedVendors(detached_);
  std::set<Vendor> vendors = InTheWay(plan);
  const bool lets_go = command.Has(kDetach) ? !detached.empty() : !vendors.empty();
  const bool comes_back = command.Has(kAttach) || !std::ranges::includes(detached, vendors);
  CommandPlan others;
  if (vendors.contains(Vendor::kNvidia)) {
    // A sick driver must not use up the time of the reset that is to cure it.
    const auto deadline = std::min(request.deadline, SinceBoot() + kTimeToSurveyOthers);
    others = co_await probing_.Run([hands = control_probes_,
                                    settings = VolatileSettings(plan, TheNode()),
                                    deadline] { return hands->Survey(settings, deadline); });
    control_probes_->LetGo();  // That probe has opened the driver, and would itself be in the way.
  }
  if (lets_go) {
    vendors.insert(detached.begin(), detached.end());
    sampler_.Detach(vendors);
    const bool released =
        co_await Await([this] { return sampler_.HasLetGo() && control_probes_->HasLetGo(); },
                       SinceBoot() + kTimeToLetGo);
    if (!released && command.Has(kDetach)) {
      plan.front().change.outcome = Outcome::kFailed;
      plan.front().change.message = "a probe is stuck in the driver, and still holds it";
    }
  }

  for (PlanStep& step : plan) {
    Recheck(step, command, TheNode());
    if (!NeedsProbe(step.instruction.action) || step.change.outcome != Outcome::kPlanned) continue;
    step = co_await probing_.Run([hands = control_probes_, step, deadline = request.deadline] {
      return hands->Apply(step, deadline);
    });
  }
  control_probes_->LetGo();
  for (PlanStep& step : plan) DoWithoutProbe(step, command);
  sampler_.Detach(detached);
  ReadChanges();
  if (comes_back) {
    const auto is_awaited = [detached](const Gpu& gpu) {
      return IsDetached(gpu) && !detached.contains(gpu.vendor);
    };
    const bool back = co_await Await(
        [this, is_awaited] { return std::ranges::none_of(TheNode().gpus, is_awaited); },
        request.deadline);
    if (!back && command.Has(kAttach))
      plan.front().change.message = "the drivers are still being opened";
    CheckOnReset(plan);
  }
  if (!others.empty()) {
    const CommandPlan restored =
        co_await probing_.Run([hands = control_probes_, others, deadline = request.deadline] {
          return hands->Restore(others, deadline);
        });
    plan.insert(plan.end(), restored.begin(), restored.end());
    if (!restored.empty()) ReadChanges();
  }
  if (!NeedsProbe(plan.front().instruction.action))
    co_await net::Until([&](net::Task go) { recorder_.AfterNextTake(std::move(go)); });

  Receipt receipt = Blank(command);
  TakeChanges(receipt, plan);
  const Result<> closed =
      co_await InJournal([receipt](Journal& journal) { return journal.Close(receipt); });
  if (!closed)
    LogWarning("the outcome of command {} is not recorded: {}", command.id,
               OneLine(closed.error()));
  Finish(request, receipt, true);
}

void Controller::ReadChanges() {
  changed_at_ = SinceBoot();
  sampler_.ReadEverything();
}

wire::DetachRecord Controller::DetachRecordAfter(const Command& command) const {
  wire::DetachRecord record = detached_;
  if (command.who == kGpuOperator) {
    record.operator_label = command.instructions.front().value;
  } else {
    record.by_command = command.Has(kDetach);
  }
  record.drivers = sampler_.Drivers();
  return record;
}

void Controller::SwitchDetach(Change& change, const Command& command, const Result<>& stored) {
  const wire::DetachRecord wanted = DetachRecordAfter(command);
  change.before = change.after = StateOf(detached_);
  change.wanted = StateOf(wanted);
  if (!stored && MustBeStored(command)) {
    change.outcome = Outcome::kFailed;
    change.message = "a restart of the agent would undo it: " + OneLine(stored.error());
    return;
  }
  detached_ = wanted;
  change.after = change.wanted;
  change.outcome = change.before == change.after ? Outcome::kUnchanged : Outcome::kDone;
  if (!stored) {
    change.message = "a restart of the agent will undo it: " + OneLine(stored.error());
  } else if (command.Has(kAttach) && !detached_.operator_label.empty()) {
    change.message = "NVIDIA's driver stays closed while the GPU Operator has the node labelled " +
                     detached_.operator_label;
  }
}

void Controller::DoWithoutProbe(PlanStep& step, const Command& command) {
  Change& change = step.change;
  HealthMonitor& monitor = recorder_.TheMonitor();
  const Action action = step.instruction.action;
  if (action == kReset && change.outcome == Outcome::kDone)
    monitor.Clear(change.uuid, command.who + " has reset it");
  if (action != kHealthClear && action != kHealthAccept) return;

  change.outcome = Outcome::kDone;
  if (action == kHealthClear) {
    monitor.Clear(change.uuid, command.who + " has cleared it");
  } else if (step.gpu.index) {
    change.outcome = Outcome::kUnchanged;
  } else {
    sampler_.Forget(change.uuid);
    monitor.Forget(change.uuid, command.who + " has accepted that it is gone");
  }
}

void Controller::CheckOnReset(CommandPlan& plan) const {
  for (PlanStep& step : plan) {
    Change& change = step.change;
    if (change.action != kReset || change.outcome != Outcome::kDone) continue;
    const Gpu* gpu = FindGpu(TheNode().gpus, change.uuid);
    change.before = Word(step.gpu.health);
    change.after = Word(gpu ? gpu->health : Health::kLost);
    if (gpu != nullptr && IsUp(*gpu)) continue;
    change.outcome = Outcome::kFailed;
    change.message = "it was reset, but gives no readings";
  }
}

void Controller::Finish(const Request& request, const Receipt& receipt, bool fresh) {
  control_probes_->LetGo();
  open_ids_.erase(request.command.id);
  if (fresh) {
    LogInfo("{} asked for {}: {}{}{}", receipt.command.who, Summarise(receipt.command.instructions),
            Word(receipt.outcome), receipt.error ? ", " : "",
            receipt.error ? receipt.error->message : "");
    on_receipt_(receipt);
  }
  request.done(receipt);
  working_ = false;
  TakeNext();
}

Receipt Controller::Blank(Command command) const {
  return {.node = TheNode().name,
          .command = std::move(command),
          .simulated = !TheNode().simulation.empty()};
}

net::AwaitCallback<bool> Controller::Await(std::function<bool()> done,
                                           std::chrono::nanoseconds deadline) {
  struct Look {
    void operator()() const {
      if (const bool met = done(); met || SinceBoot() > deadline) {
        go(met);
        return;
      }
      self.look_again_ = *this;
      self.look_.After(kLookPeriod);
    }
    Controller& self;
    std::function<bool()> done;
    std::chrono::nanoseconds deadline;
    std::function<void(bool)> go;
  };
  return net::AwaitCallback<bool>(
      [this, done = std::move(done), deadline](std::function<void(bool)> go) {
        look_again_ = Look{*this, done, deadline, std::move(go)};
        look_.After(kLookPeriod);
      });
}

}  // namespace gpuward::agent
