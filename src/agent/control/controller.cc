#include "agent/control/controller.h"

#include <unistd.h>

#include <algorithm>

#include "base/log.h"
#include "base/random.h"
#include "base/users.h"
#include "config/orders.h"

namespace gpuward::agent {
namespace {

using namespace std::chrono_literals;
using enum Action;

constexpr auto kLookPeriod = 10ms;
constexpr auto kTimeToLetGo = 5s;

/// The vendors whose drivers nobody else may hold while the plan is carried out.
std::set<Vendor> InTheWay(const Plan& plan) {
  std::set<Vendor> vendors;
  for (const Move& move : plan) {
    const Action action = move.order.action;
    if (action == kDetach) return {kAll<Vendor>.begin(), kAll<Vendor>.end()};
    if ((action == kReset || action == kMig) && move.change.fate == Fate::kPlanned)
      vendors.insert(move.gpu.vendor);
  }
  return vendors;
}

/// What does not goes ahead even if it cannot be journalled, so that no full disk keeps the agent
/// blind or a node drained.
bool TouchesDrivers(const Command& command) {
  return !command.Has(kAttach) && !command.Has(kHealthClear) && !command.Has(kHealthAccept);
}

void TakeChanges(Receipt& receipt, const Plan& plan) {
  receipt.changes.clear();
  for (const Move& move : plan) receipt.changes.push_back(move.change);
  receipt.Conclude();
}

}  // namespace

Controller::Controller(net::EventLoop& loop, Machine machine, std::string journal, Sampler& sampler,
                       Attention& attention, Recorder& recorder, Done on_receipt)
    : hands_(std::make_shared<Hands>(std::move(machine))),
      sampler_(sampler),
      attention_(attention),
      recorder_(recorder),
      on_receipt_(std::move(on_receipt)),
      journal_(std::make_shared<Journal>(std::move(journal))),
      filing_(loop),
      probing_(loop),
      naming_(loop),
      look_(loop, [this] { std::exchange(look_again_, {})(); }) {}

Controller::~Controller() { filing_.Drain(2s); }

void Controller::Submit(Command command, std::chrono::nanoseconds deadline, Done done) {
  if (IsWorkingOn(command.id)) {
    Receipt receipt = Blank(std::move(command));
    receipt.objection = {Denial::kBusy, "a command with this id is under way"};
    done(receipt);
  } else if (waiting_.size() == kMostWaiting) {
    Refuse(
        std::move(command),
        {Denial::kBusy, fmt::format("{} commands are waiting already", kMostWaiting), "try again"},
        std::move(done));
  } else {
    open_ids_.insert(command.id);
    waiting_.push_back({std::move(command), deadline, std::move(done)});
    TakeNext();
  }
}

net::Later<Controller::Permission> Controller::PermissionOf(net::Peer peer, std::string group) {
  const uid_t uid = *peer.uid;
  const bool privileged = uid == 0 || uid == geteuid();
  // A directory service that hangs must not keep root waiting.
  if (uid == 0 || naming_.Waiting() >= kMostWaiting) {
    return net::Later<Permission>(
        [known = Permission{privileged, uid == 0 ? "root" : std::to_string(uid)}](auto give) {
          give(known);
        });
  }
  return naming_.Run([uid, privileged, groups = std::move(peer.groups), group = std::move(group)] {
    const std::optional<gid_t> operators = FindGroup(group);
    return Permission{privileged || (operators && std::ranges::count(groups, *operators) > 0),
                      UserName(uid)};
  });
}

net::Flow Controller::SubmitFor(net::Peer peer, std::string group, Command command, Done done) {
  const auto deadline = SinceBoot() + command.timeout;
  const auto [permitted, name] = co_await PermissionOf(std::move(peer), std::move(group));
  command.who = "user:" + name;
  if (permitted) {
    Submit(std::move(command), deadline, std::move(done));
    co_return;
  }
  const Objection why{Denial::kNotPermitted, fmt::format("{} may not change GPUs", name),
                      "that takes root, the agent's user, or the group that control.group names"};
  command.id = RandomHex(8);  // With one of their own choice, they could stop another's command.
  if (strangers_.Take(SinceBoot())) {
    Refuse(std::move(command), why, std::move(done));
  } else {
    Receipt receipt = Blank(std::move(command));
    receipt.Refuse(why);
    done(receipt);
  }
}

net::Flow Controller::Refuse(Command command, Objection why, Done done) {
  Receipt receipt = Blank(std::move(command));
  receipt.Refuse(std::move(why));
  const auto earlier =
      co_await InJournal([receipt](Journal& journal) { return journal.Enter(receipt, false); });
  if (earlier && !*earlier) on_receipt_(receipt);
  // Without its journal the agent cannot say that a command has never run.
  if (!earlier && receipt.fate == Fate::kExpired) {
    receipt.fate = Fate::kUnknown;
    receipt.objection.message =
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

Checked<Plan> Controller::DraftFor(const Command& command) const {
  if (!TheNode().ready) return Deny(Denial::kBusy, "the agent is still starting", "try again");
  const std::vector<Target> targets = TRY(TargetsOf(command, TheNode().gpus));
  return Draft(targets, TRY(config::CheckOrders(command.orders)));
}

net::Flow Controller::Consider(Request request) {
  const Command& command = request.command;
  // For these it is the last reading that says who is on a GPU, and which instances it has.
  if (command.Has(kReset) || command.Has(kMigDelete))
    co_await net::Until([&](net::Task go) { attention_.AwaitRound(std::move(go)); });

  Checked<Plan> plan = DraftFor(command);
  if (plan && NeedsProbe(plan->front().order.action))
    plan = co_await probing_.Run([hands = hands_, draft = *plan, deadline = request.deadline] {
      return hands->Survey(draft, deadline);
    });
  if (plan) plan = Vet(*std::move(plan), command, TheNode());
  if (plan && SinceBoot() > request.deadline)
    plan = Deny(Denial::kExpired, "its time was up before it could start");

  Receipt receipt = Blank(command);
  plan ? TakeChanges(receipt, *plan) : receipt.Refuse(plan.error());
  if (command.Has(kMigProfiles)) {
    Finish(request, receipt, false);
    co_return;
  }
  const bool acts = receipt.fate == Fate::kPlanned && !command.dry_run;
  if (acts) {
    receipt.fate = Fate::kUnknown;
    receipt.objection = {Denial::kInterrupted, "it has begun, and no end is recorded"};
    for (Change& change : receipt.changes)
      change.fate = change.fate == Fate::kPlanned ? Fate::kUnknown : change.fate;
  }
  const auto earlier = co_await InJournal(
      [receipt, acts](Journal& journal) { return journal.Enter(receipt, acts); });
  if (earlier && *earlier) {
    Finish(request, AnswerToRepeat(**earlier, command), false);
  } else if (acts && (earlier || !TouchesDrivers(command))) {
    Carry(std::move(request), *std::move(plan));
  } else {
    if (acts)
      receipt.Refuse({Denial::kNotRecorded, "it cannot be journalled: " + earlier.error().message,
                      earlier.error().cure});
    Finish(request, receipt, true);
  }
}

net::Flow Controller::Carry(Request request, Plan plan) {
  const Command& command = request.command;
  std::set<Vendor> vendors = InTheWay(plan);
  const bool comes_back =
      command.Has(kAttach) || (!vendors.empty() && !command.Has(kDetach) && detached_.empty());
  bool released = true;
  if (!vendors.empty()) {
    vendors.insert(detached_.begin(), detached_.end());
    sampler_.Detach(vendors);
    released = co_await Await([this] { return sampler_.HasLetGo() && hands_->HasLetGo(); },
                              SinceBoot() + kTimeToLetGo);
  }

  for (Move& move : plan) {
    Recheck(move, command, TheNode());
    if (!NeedsProbe(move.order.action) || move.change.fate != Fate::kPlanned) continue;
    move = co_await probing_.Run([hands = hands_, move, deadline = request.deadline] {
      return hands->Apply(move, deadline);
    });
  }
  hands_->LetGo();
  for (Move& move : plan) DoWithoutProbe(move, command, released);
  sampler_.Detach(detached_);
  changed_at_ = SinceBoot();
  sampler_.ReadEverything();
  if (comes_back) {
    const bool back = co_await Await(
        [this] { return std::ranges::none_of(TheNode().gpus, IsDetached); }, request.deadline);
    if (!back && command.Has(kAttach))
      plan.front().change.message = "the drivers are still being opened";
    CheckOnReset(plan);
  }
  if (!NeedsProbe(plan.front().order.action))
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

void Controller::DoWithoutProbe(Move& move, const Command& command, bool released) {
  Change& change = move.change;
  Monitor& monitor = recorder_.TheMonitor();
  const Action action = move.order.action;
  if (action == kReset && change.fate == Fate::kDone)
    monitor.Clear(change.uuid, command.who + " has reset it");
  if (NeedsProbe(action)) return;

  change.fate = Fate::kDone;
  if (action == kHealthClear) {
    monitor.Clear(change.uuid, command.who + " has cleared it");
  } else if (action == kHealthAccept && move.gpu.index) {
    change.fate = Fate::kUnchanged;
  } else if (action == kHealthAccept) {
    sampler_.Forget(change.uuid);
    monitor.Forget(change.uuid, command.who + " has accepted that it is gone");
  } else {
    const auto state = [&] { return detached_.empty() ? "attached" : "detached"; };
    change.before = state();
    detached_ = InTheWay({move});
    change.wanted = change.after = state();
    if (change.before == change.after) change.fate = Fate::kUnchanged;
    if (released) return;
    change.fate = Fate::kFailed;
    change.message = "a probe is stuck in the driver, and still holds it";
  }
}

void Controller::CheckOnReset(Plan& plan) const {
  for (Move& move : plan) {
    Change& change = move.change;
    if (change.action != kReset || change.fate != Fate::kDone) continue;
    const Gpu* gpu = FindGpu(TheNode().gpus, change.uuid);
    change.before = Word(move.gpu.health);
    change.after = Word(gpu ? gpu->health : Health::kLost);
    if (gpu != nullptr && IsUp(*gpu)) continue;
    change.fate = Fate::kFailed;
    change.message = "it was reset, but gives no readings";
  }
}

void Controller::Finish(const Request& request, const Receipt& receipt, bool fresh) {
  hands_->LetGo();
  open_ids_.erase(request.command.id);
  if (fresh) {
    LogInfo("{} asked for {}: {}{}{}", receipt.command.who, Summarise(receipt.command.orders),
            Word(receipt.fate), receipt.objection ? ", " : "", receipt.objection.message);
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

net::Later<bool> Controller::Await(std::function<bool()> done, std::chrono::nanoseconds deadline) {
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
  return net::Later<bool>([this, done = std::move(done), deadline](std::function<void(bool)> go) {
    look_again_ = Look{*this, done, deadline, std::move(go)};
    look_.After(kLookPeriod);
  });
}

}  // namespace gpuward::agent
