#include "agent/control/controller.h"

#include <unistd.h>

#include <algorithm>

#include "agent/diag/command_rules.h"
#include "base/log.h"
#include "base/system/random.h"
#include "base/text/strings.h"
#include "config/instructions.h"
#include "host/users.h"

namespace gpuward::agent {
namespace {

using namespace std::chrono_literals;
using enum Action;

constexpr auto kPollInterval = 10ms;
constexpr auto kProbeExitTimeout = 5s;
constexpr auto kVolatileSettingsTimeout = 5s;
constexpr auto kOperatorCommandTimeout = 30s;

/// Returns the vendors whose reading probes have to exit before the plan is applied.
std::set<Vendor> DriversToClose(const CommandPlan& plan) {
  std::set<Vendor> vendors;
  for (const PlanStep& step : plan) {
    if (TraitsOf(step.instruction.action).needs_driver_alone &&
        step.change.outcome == Outcome::kPlanned)
      vendors.insert(step.gpu.vendor);
  }
  return vendors;
}

/// The GPU Operator's commands are exempt, so that a full disk cannot hold up a driver's upgrade.
bool MustBeStored(const Command& command) {
  return !command.HasTrait(&ActionTraits::runs_unrecorded) && command.who != kGpuOperator;
}

bool IsAboutRepairs(const Command& command) {
  return command.Has(kRepair) || command.Has(kRepairCancel);
}

bool HasStartedRun(const std::optional<Receipt>& receipt) {
  return receipt && receipt->command.Has(kDiag) && !receipt->command.dry_run &&
         !receipt->changes.empty();
}

std::string_view StateOf(const wire::DetachRecord& record) {
  if (record.by_command) return "detached";
  return record.operator_label.empty() ? "attached" : "paused";
}

void CopyChanges(const CommandPlan& plan, Receipt& receipt) {
  for (const PlanStep& step : plan) receipt.changes.push_back(step.change);
  receipt.DeriveOutcome();
}

/// Makes the receipt say what stays true if the agent dies while it applies the command.
void MarkInterrupted(Receipt& receipt) {
  receipt.outcome = Outcome::kUnknown;
  receipt.error =
      Error{ErrorCode::kInterrupted, "the command has started, but its end is not recorded"};
  for (ChangeRecord& change : receipt.changes) {
    if (change.outcome == Outcome::kPlanned) change.outcome = Outcome::kUnknown;
  }
}

/// Fills in each reset GPU's health before and after, and fails a reset that the GPU did not
/// survive.
void VerifyResets(CommandPlan& plan, const Node& node) {
  for (PlanStep& step : plan) {
    ChangeRecord& change = step.change;
    if (change.action != kReset || change.outcome != Outcome::kDone) continue;
    const Gpu* gpu = FindGpu(node.gpus, change.uuid);
    change.before = EnumName(step.gpu.health);
    change.after = EnumName(gpu ? gpu->health : Health::kLost);
    if (gpu != nullptr && IsUp(*gpu)) continue;
    change.outcome = Outcome::kFailed;
    change.message = "the GPU was reset, but gives no readings";
  }
}

}  // namespace

Controller::Controller(std::unique_ptr<ControlScheduler> scheduler,
                       std::shared_ptr<ControlProbes> probes, std::string journal_file,
                       std::string detach_file, const std::string& boot_id, ControllerHooks hooks)
    : now_(scheduler->Clock()),
      probes_(std::move(probes)),
      hooks_(std::move(hooks)),
      journal_(std::make_shared<Journal>(std::move(journal_file))),
      detach_file_(std::move(detach_file)),
      detached_(ReadDetachFile(detach_file_, boot_id)),
      scheduler_(std::move(scheduler)) {
  hooks_.start_detached(DetachedVendors(detached_), detached_.drivers);
  if (!detached_.operator_label.empty()) RenewOperatorPause();
}

template <typename Work>
auto Controller::WithProbes(std::chrono::nanoseconds deadline, Work work) {
  return scheduler_->Run(Thread::kProbe, [client = ControlProbeClient{probes_, now_, deadline},
                                          work = std::move(work)] { return work(client); });
}

void Controller::Submit(Command command, std::chrono::nanoseconds deadline, ReceiptCallback done) {
  if (IsWorkingOn(command.id)) {
    Receipt receipt = NewReceipt(std::move(command));
    receipt.error = Error{ErrorCode::kBusy, "a command with this ID has not finished yet"};
    done(receipt);
  } else if (waiting_.size() == kMaxWaiting) {
    Reject(std::move(command),
           {ErrorCode::kBusy, fmt::format("{} commands are already waiting", kMaxWaiting),
            "try again"},
           std::move(done));
  } else {
    open_ids_.insert(command.id);
    waiting_.push_back({std::move(command), deadline, std::move(done)});
    StartNext();
    ExpireWaiting();
  }
}

net::AwaitCallback<Controller::Permission> Controller::PermissionOf(net::HttpPeer peer,
                                                                    std::string group) {
  const uid_t uid = *peer.uid;
  const bool privileged = uid == 0 || uid == geteuid();
  // A directory service that hangs must not keep root waiting.
  if (uid == 0 || scheduler_->Unfinished(Thread::kUserLookup) >= kMaxWaiting) {
    return net::AwaitCallback<Permission>(
        [known = Permission{privileged, uid == 0 ? "root" : std::to_string(uid)}](
            const auto& resume) { resume(known); });
  }
  return scheduler_->Run(Thread::kUserLookup, [uid, privileged, groups = std::move(peer.groups),
                                               group = std::move(group)] {
    const std::optional<gid_t> operators = FindGroup(group);
    return Permission{privileged || (operators && std::ranges::count(groups, *operators) > 0),
                      UserName(uid)};
  });
}

net::Coroutine Controller::SubmitFor(net::HttpPeer peer, std::string group, Command command,
                                     ReceiptCallback done) {
  const auto deadline = now_() + command.timeout;
  const auto [permitted, name] = co_await PermissionOf(std::move(peer), std::move(group));
  command.who = "user:" + name;
  if (permitted) {
    Submit(std::move(command), deadline, std::move(done));
    co_return;
  }
  const Error why{ErrorCode::kNotPermitted, fmt::format("{} may not change GPUs", name),
                  "run the command as root, as the agent's user, or as a member of control.group"};
  // If this caller chose the ID, the recorded refusal could block someone else's command.
  command.id = RandomHex(8);
  if (AdmitUnprivilegedEntry()) {
    Reject(std::move(command), why, std::move(done));
  } else {
    Receipt receipt = NewReceipt(std::move(command));
    receipt.Reject(why);
    done(receipt);
  }
}

void Controller::FollowGpuOperator(const std::string& label,
                                   std::function<void(const std::optional<Error>&)> done) {
  if (!label.empty() || !detached_.operator_label.empty()) RenewOperatorPause();
  if (operator_command_is_open_ || !hooks_.latest_node().ready) {
    done(Error{ErrorCode::kBusy, "the agent is starting, or is still acting on the last change"});
  } else if (label.empty() == detached_.operator_label.empty()) {
    done({});
  } else {
    operator_command_is_open_ = true;
    Submit({.id = RandomHex(8),
            .time = std::chrono::system_clock::now(),
            .who = std::string(kGpuOperator),
            .instructions = {{label.empty() ? kAttach : kDetach, label}},
            .force = true,
            .timeout = kOperatorCommandTimeout},
           now_() + kOperatorCommandTimeout,
           [this, done = std::move(done)](const Receipt& receipt) {
             operator_command_is_open_ = false;
             done(receipt.error);
           });
  }
}

void Controller::RenewOperatorPause() {
  scheduler_->SetTimer(ControlScheduler::Timer::kOperatorPause, kOperatorPauseTimeout,
                       [this] { FollowGpuOperator("", [](const std::optional<Error>&) {}); });
}

net::Coroutine Controller::Reject(Command command, Error why, ReceiptCallback done) {
  Receipt receipt = NewReceipt(std::move(command));
  receipt.Reject(std::move(why));
  const auto earlier =
      co_await InJournal([receipt](Journal& journal) { return journal.Add(receipt, false); });
  if (earlier && !*earlier) hooks_.on_receipt(receipt);
  // Without its journal, the agent cannot be sure that the command has never run.
  if (!earlier && receipt.outcome == Outcome::kExpired) {
    receipt.outcome = Outcome::kUnknown;
    receipt.error->message = "the command has timed out, but the node cannot use its journal: " +
                             earlier.error().message;
  }
  done(earlier.value_or(std::nullopt).value_or(receipt));
}

net::Coroutine Controller::Record(Command command, std::vector<ChangeRecord> changes,
                                  std::function<void(bool)> done) {
  if (command.id.empty()) command.id = RandomHex(8);
  command.time = std::chrono::system_clock::now();
  Receipt receipt = NewReceipt(std::move(command));
  receipt.changes = std::move(changes);
  receipt.DeriveOutcome();
  const auto earlier =
      co_await InJournal([receipt](Journal& journal) { return journal.Add(receipt, false); });
  if (!earlier) {
    LogWarning("{} is not in the audit log: {}", FormatInstructions(receipt.command.instructions),
               MessageWithHint(earlier.error()));
  } else if (!*earlier) {
    hooks_.on_receipt(receipt);
  }
  done(earlier.has_value());
}

// A reset can hang for minutes, and the senders of later commands must hear why they wait.
void Controller::ExpireWaiting() {
  while (!waiting_.empty()) {
    const auto first = std::ranges::min_element(waiting_, {}, &QueuedCommand::deadline);
    if (first->deadline > now_()) {
      scheduler_->SetTimer(ControlScheduler::Timer::kQueue, first->deadline - now_(),
                           [this] { ExpireWaiting(); });
      return;
    }
    QueuedCommand expired = std::move(*first);
    waiting_.erase(first);
    open_ids_.erase(expired.command.id);
    Reject(
        std::move(expired.command),
        {ErrorCode::kExpired, "the command timed out behind an earlier one that is still running",
         "try again later; `gpuward audit` shows the earlier command"},
        std::move(expired.done));
  }
}

void Controller::StartNext() {
  if (working_ || waiting_.empty()) return;
  working_ = true;
  QueuedCommand queued = std::move(waiting_.front());
  waiting_.pop_front();
  Begin(std::move(queued));
}

Result<CommandPlan> Controller::DraftFor(const Command& command) const {
  const Node& node = hooks_.latest_node();
  if (!node.ready) return Fail(ErrorCode::kBusy, "the agent is still starting", "try again");
  const std::optional<PlanStep> node_step = HealthStepForNode(command, node);
  const std::vector<DeviceRef> targets = node_step && node.gpus.empty()
                                             ? std::vector<DeviceRef>()
                                             : TRY(TargetsOf(command, node.gpus));
  if (!detached_.by_command) TRY(CheckDetach(command, hooks_.running_jobs()));
  TRY(CheckDetachDuringRun(command, node));
  CommandPlan plan = TRY(DraftPlan(targets, TRY(config::ParseInstructions(command.instructions))));
  if (node_step && !targets.empty()) plan.push_back(*node_step);
  if (command.Has(kDiag)) DescribeRun(TRY(PlanRun(command, node)).report, plan);
  if (IsAboutRepairs(command)) TRY(hooks_.plan_repairs(plan, command));
  return plan;
}

net::Coroutine Controller::Begin(QueuedCommand queued) {
  const Command& command = queued.command;
  bool needs_round = command.HasTrait(&ActionTraits::needs_fresh_round);
  // A test would make the GPU count as in use, and must not keep a job's prolog from setting it up.
  if (!command.job.empty() && !command.dry_run && command.HasTrait(&ActionTraits::is_disruptive)) {
    const Result<CommandPlan> draft = DraftFor(command);
    if (draft && co_await StopTestsFor(command, *draft, {})) needs_round = true;
  }
  // A run judges by readings that are seldom read, such as the power limit.
  if (command.Has(kDiag)) hooks_.read_everything();
  if (needs_round) co_await net::Until(hooks_.await_round);
  if (command.Has(kDiagCancel)) {
    const auto started = co_await InJournal(
        [id = command.instructions.front().value](Journal& journal) { return journal.Find(id); });
    queued.names_unknown_run = started && !HasStartedRun(*started);
  }
  Prepare(std::move(queued));
}

net::Coroutine Controller::Prepare(QueuedCommand queued) {
  const Command& command = queued.command;
  Result<CommandPlan> plan = DraftFor(command);
  if (plan && NeedsProbe(plan->front().instruction.action)) {
    plan = co_await WithProbes(queued.deadline, [draft = *plan](const ControlProbeClient& client) {
      return client.ReadSettings(draft);
    });
  }
  if (plan) plan = ValidatePlan(*std::move(plan), command, hooks_.latest_node());
  if (plan && queued.names_unknown_run) {
    plan = Fail(ErrorCode::kUnknownRun,
                "the node has no diagnostic run " + Quoted(command.instructions.front().value));
  }
  if (plan && now_() > queued.deadline)
    plan = Fail(ErrorCode::kExpired, "the command timed out before it could start");

  Receipt receipt = NewReceipt(command);
  plan ? CopyChanges(*plan, receipt) : receipt.Reject(plan.error());
  if (command.Has(kMigProfiles)) {
    Finish(queued, receipt, false);
    co_return;
  }
  const bool acts = receipt.outcome == Outcome::kPlanned && !command.dry_run;
  if (acts) MarkInterrupted(receipt);
  const auto earlier =
      co_await InJournal([receipt, acts](Journal& journal) { return journal.Add(receipt, acts); });
  if (earlier && *earlier) {
    Finish(queued, AnswerToRepeat(**earlier, command), false);
  } else if (acts && (earlier || !MustBeStored(command))) {
    Execute(std::move(queued), *std::move(plan));
  } else {
    if (acts) {
      receipt.Reject({ErrorCode::kNotRecorded,
                      "the command cannot be written to the journal: " + earlier.error().message,
                      earlier.error().hint});
    }
    Finish(queued, receipt, true);
  }
}

net::Coroutine Controller::Execute(QueuedCommand queued, CommandPlan plan) {
  const Command& command = queued.command;
  if (command.Has(kDetach) || command.Has(kAttach)) {
    // The record is stored first, so that no later agent opens a driver that this one has closed.
    const Result<> stored = co_await scheduler_->Run(
        Thread::kDisk, [path = detach_file_, record = DetachRecordAfter(command)] {
          return WriteDetachFile(path, record);
        });
    UpdateDetached(plan.front().change, command, stored);
  }

  const std::set<Vendor> detached = DetachedVendors(detached_);
  std::set<Vendor> to_close = DriversToClose(plan);
  const std::set<Vendor> closed_by_command = command.Has(kDetach) ? detached : to_close;
  const bool reopens_drivers = command.Has(kAttach) || !std::ranges::includes(detached, to_close);
  co_await StopTestsFor(command, plan, closed_by_command);
  CommandPlan volatile_settings;
  if (std::ranges::any_of(to_close, [](Vendor vendor) { return TraitsOf(vendor).uses_nvml; })) {
    // A driver that hangs must not use up the time of the reset that is meant to repair it.
    volatile_settings = co_await WithProbes(
        std::min(queued.deadline, now_() + kVolatileSettingsTimeout),
        [settings = VolatileSettings(plan, hooks_.latest_node())](
            const ControlProbeClient& client) { return client.ReadSettings(settings); });
    probes_->Stop();  // The control probe has opened the driver too, and would block the change.
  }
  if (!closed_by_command.empty()) {
    to_close.insert(detached.begin(), detached.end());
    hooks_.set_detached(to_close);
    const bool closed =
        co_await WaitUntil([this] { return hooks_.probes_have_exited() && probes_->HaveExited(); },
                           now_() + kProbeExitTimeout);
    if (!closed && command.Has(kDetach)) {
      plan.front().change.outcome = Outcome::kFailed;
      plan.front().change.message = "a probe is stuck in the driver, and still has it open";
    }
  }

  for (PlanStep& step : plan) {
    FailIfClaimed(step, command, hooks_.latest_node());
    if (!NeedsProbe(step.instruction.action) || step.change.outcome != Outcome::kPlanned) continue;
    step = co_await WithProbes(
        queued.deadline, [step](const ControlProbeClient& client) { return client.Apply(step); });
  }
  probes_->Stop();
  for (PlanStep& step : plan) UpdateHealth(step, command);
  StartOrCancelRun(plan, command);
  co_await StartOrCancelRepairs(plan, command);
  hooks_.set_detached(detached);
  ReadChanges();

  if (reopens_drivers) {
    const auto is_reopening = [detached](const Gpu& gpu) {
      return IsDetached(gpu) && !detached.contains(gpu.vendor);
    };
    const bool reopened = co_await WaitUntil(
        [this, is_reopening] {
          return std::ranges::none_of(hooks_.latest_node().gpus, is_reopening);
        },
        queued.deadline);
    if (!reopened && command.Has(kAttach))
      plan.front().change.message = "the drivers are still being opened";
    VerifyResets(plan, hooks_.latest_node());
  }
  if (!volatile_settings.empty()) {
    const CommandPlan restored =
        co_await WithProbes(queued.deadline, [volatile_settings](const ControlProbeClient& client) {
          return client.Restore(volatile_settings);
        });
    plan.insert(plan.end(), restored.begin(), restored.end());
    if (!restored.empty()) ReadChanges();
  }
  if (!NeedsProbe(plan.front().instruction.action)) co_await net::Until(hooks_.await_stored);

  Receipt receipt = NewReceipt(command);
  CopyChanges(plan, receipt);
  const Result<> recorded =
      co_await InJournal([receipt](Journal& journal) { return journal.RecordOutcome(receipt); });
  if (!recorded) {
    LogWarning("the outcome of command {} is not recorded: {}", command.id,
               MessageWithHint(recorded.error()));
  }
  Finish(queued, receipt, true);
}

void Controller::ReadChanges() {
  changed_at_ = now_();
  hooks_.read_everything();
}

wire::DetachRecord Controller::DetachRecordAfter(const Command& command) const {
  wire::DetachRecord record = detached_;
  if (command.who == kGpuOperator) {
    record.operator_label = command.instructions.front().value;
  } else {
    record.by_command = command.Has(kDetach);
  }
  record.drivers = hooks_.driver_inventory();
  return record;
}

void Controller::UpdateDetached(ChangeRecord& change, const Command& command,
                                const Result<>& stored) {
  const wire::DetachRecord wanted = DetachRecordAfter(command);
  change.before = change.after = StateOf(detached_);
  change.wanted = StateOf(wanted);
  if (!stored && MustBeStored(command)) {
    change.outcome = Outcome::kFailed;
    change.message = "the change was not made, because a restart of the agent would undo it: " +
                     MessageWithHint(stored.error());
    return;
  }
  detached_ = wanted;
  change.after = change.wanted;
  change.outcome = change.before == change.after ? Outcome::kUnchanged : Outcome::kDone;
  if (!stored) {
    change.message =
        "a restart of the agent will undo this change: " + MessageWithHint(stored.error());
  } else if (command.Has(kAttach) && !detached_.operator_label.empty()) {
    change.message = "NVIDIA's driver stays closed while the GPU Operator has the node labelled " +
                     detached_.operator_label;
  }
}

void Controller::UpdateHealth(PlanStep& step, const Command& command) const {
  ChangeRecord& change = step.change;
  if (change.action == kReset && change.outcome == Outcome::kDone) {
    hooks_.clear_health(change.uuid, command.who + " has reset it");
  } else if (change.action == kHealthClear && change.uuid.empty()) {
    hooks_.clear_node_health(command.who + " has cleared it");
    change.outcome = Outcome::kDone;
  } else if (change.action == kHealthAccept && change.uuid.empty()) {
    hooks_.accept_ports(command.who + " has accepted that it is out of use");
    change.outcome = Outcome::kDone;
  } else if (change.action == kHealthClear) {
    hooks_.clear_health(change.uuid, command.who + " has cleared it");
    hooks_.accept_links(change.uuid, false, command.who + " has cleared it");
    hooks_.clear_lasting_findings(change.uuid);
    change.outcome = Outcome::kDone;
  } else if (change.action == kHealthAccept) {
    const bool has_vanished = !step.gpu.index || HasReason(step.gpu, kNotInDriverCode);
    if (has_vanished) hooks_.forget_gpu(change.uuid, command.who + " has accepted that it is gone");
    const bool accepted =
        has_vanished ||
        hooks_.accept_links(change.uuid, true, command.who + " has accepted its links");
    change.outcome = accepted ? Outcome::kDone : Outcome::kUnchanged;
  }
}

void Controller::StartOrCancelRun(CommandPlan& plan, const Command& command) const {
  if (command.Has(kDiagCancel)) {
    const bool was_running = hooks_.cancel_run(plan.front().instruction.value);
    plan.front().change.outcome = was_running ? Outcome::kDone : Outcome::kUnchanged;
  }
  if (!command.Has(kDiag)) return;
  const Result<DiagReport> started = hooks_.start_run(command);
  if (started) DescribeRun(*started, plan);
  for (PlanStep& step : plan) {
    step.change.outcome = started ? Outcome::kDone : Outcome::kFailed;
    if (!started) step.change.message = MessageWithHint(started.error());
  }
}

net::AwaitCallback<> Controller::StartOrCancelRepairs(CommandPlan& plan,
                                                      const Command& command) const {
  return net::Until([&](const net::Task& done) {
    IsAboutRepairs(command) ? hooks_.start_or_cancel_repairs(plan, command, done) : done();
  });
}

net::AwaitCallback<bool> Controller::StopTestsFor(const Command& command, const CommandPlan& plan,
                                                  const std::set<Vendor>& closed) {
  return net::AwaitCallback<bool>(
      [this, uuids = DevicesDisturbedBy(plan, closed, hooks_.latest_node()),
       name = "the command " + FormatInstructions(command.instructions)](auto done) {
        hooks_.give_way(uuids, name, std::move(done));
      });
}

void Controller::Finish(const QueuedCommand& queued, const Receipt& receipt, bool is_new) {
  probes_->Stop();
  open_ids_.erase(queued.command.id);
  if (is_new) {
    LogInfo("{} asked for {}: {}{}", receipt.command.who,
            FormatInstructions(receipt.command.instructions), EnumName(receipt.outcome),
            receipt.error ? ", " + receipt.error->message : "");
    hooks_.on_receipt(receipt);
  }
  queued.done(receipt);
  working_ = false;
  StartNext();
}

Receipt Controller::NewReceipt(Command command) const {
  const Node& node = hooks_.latest_node();
  return {.node = node.name, .command = std::move(command), .simulated = !node.simulation.empty()};
}

net::AwaitCallback<bool> Controller::WaitUntil(std::function<bool()> condition,
                                               std::chrono::nanoseconds deadline) {
  return net::AwaitCallback<bool>([this, condition = std::move(condition), deadline](auto done) {
    Poll(condition, deadline, std::move(done));
  });
}

void Controller::Poll(std::function<bool()> condition, std::chrono::nanoseconds deadline,
                      std::function<void(bool)> done) {
  scheduler_->SetTimer(ControlScheduler::Timer::kPoll, kPollInterval,
                       [this, condition = std::move(condition), deadline, done = std::move(done)] {
                         const bool holds = condition();
                         holds || now_() > deadline ? done(holds) : Poll(condition, deadline, done);
                       });
}

}  // namespace gpuward::agent
