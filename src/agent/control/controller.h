// Carries out commands on this node, one at a time. Each command is checked as a whole, written to
// the journal (the node's audit log), applied and read back, and then its outcome is recorded.
// Refusals are recorded too. Use the controller from the event loop's thread only.
//
// A vendor's driver is "detached" while the agent keeps it closed, as for a driver upgrade.
#pragma once

#include <deque>
#include <set>

#include "agent/control/control_probe_client.h"
#include "agent/control/control_scheduler.h"
#include "agent/control/detach_file.h"
#include "agent/control/journal.h"
#include "base/time/rate_limiter.h"
#include "model/diagnostic.h"
#include "net/http/message.h"

namespace gpuward::agent {

using ReceiptCallback = std::function<void(const Receipt&)>;

/// Everything that the controller asks of the rest of the agent.
struct ControllerHooks {
  std::function<const Node&()> latest_node;
  std::function<std::span<const Job>()> running_jobs;
  /// Calls the task once the GPUs have been read again.
  std::function<void(net::Task)> await_round;
  /// Publishes a new `Node`, and calls the task once everything that has changed is stored.
  std::function<void(net::Task)> await_stored;
  /// Starts a round at once, which also reads the values that are seldom read.
  net::Task read_everything;

  /// Is called once, by the constructor, with the drivers that an earlier agent left detached.
  std::function<void(std::set<Vendor>, std::vector<wire::DriverInventory>)> start_detached;
  /// Stops the reading probes of exactly these vendors, and starts those of the others.
  std::function<void(const std::set<Vendor>&)> set_detached;
  /// Whether the reading probes of the detached vendors have exited.
  std::function<bool()> probes_have_exited;
  std::function<std::vector<wire::DriverInventory>()> driver_inventory;

  // `reason` goes into the event that announces the change.
  std::function<void(const std::string& uuid, const std::string& reason)> clear_health;
  std::function<void(const std::string& uuid, const std::string& reason)> forget_gpu;
  std::function<void(const std::string& reason)> clear_node_health;
  std::function<void(const std::string& reason)> accept_ports;
  /// Stops expecting the GPU's links that are down, and returns whether there were any. Unless
  /// `despite_peers` is set, the GPU is still compared with the others of its model.
  std::function<bool(const std::string& uuid, bool despite_peers, const std::string& reason)>
      accept_links;
  /// Is called for an operator's `health clear`, and never for a reset.
  std::function<void(const std::string& uuid)> clear_lasting_findings;

  // These two are `RepairRunner::PlanCommand` and `RepairRunner::ApplyCommand`.
  std::function<Result<>(CommandPlan&, const Command&)> plan_repairs;
  std::function<void(CommandPlan&, const Command&, net::Task)> start_or_cancel_repairs;

  // These three are the methods of `DiagRuns` that have the same names.
  std::function<Result<DiagReport>(const Command&)> start_run;
  std::function<bool(const std::string& id)> cancel_run;
  std::function<void(std::vector<std::string> uuids, std::string name, std::function<void(bool)>)>
      give_way;

  /// Is called with each new receipt, before the command's own callback.
  ReceiptCallback on_receipt;
};

class Controller {
 public:
  static constexpr std::size_t kMaxWaiting = 64;

  /// A pause is a detach on behalf of NVIDIA's GPU Operator (see `FollowGpuOperator`). It ends by
  /// itself if `gpuward kube` does not confirm the pause for this long.
  static constexpr std::chrono::minutes kOperatorPauseTimeout{5};

  Controller(std::unique_ptr<ControlScheduler> scheduler, std::shared_ptr<ControlProbes> probes,
             std::string journal_file, std::string detach_file, const std::string& boot_id,
             ControllerHooks hooks);

  /// Queues a command whose sender is known to have permission. No part of the command starts after
  /// `deadline`, a time since boot. A command whose ID is in the journal gets the earlier receipt.
  void Submit(Command command, std::chrono::nanoseconds deadline, ReceiptCallback done);

  /// Submits the command of a caller on the Unix socket, or refuses it if `PermissionOf` does.
  net::Coroutine SubmitFor(net::HttpPeer peer, std::string group, Command command,
                           ReceiptCallback done);

  struct Permission {
    bool granted;
    std::string user;  ///< The caller's name, or the UID if the name is not known.
  };
  /// For `co_await`: whether a caller on the Unix socket may change GPUs. Root, the agent's own
  /// user and the members of `group` may.
  net::AwaitCallback<Permission> PermissionOf(net::HttpPeer peer, std::string group);

  /// Keeps NVIDIA's driver closed while the GPU Operator has set this node label, and opens the
  /// driver again if `label` is empty. It never lifts a detach that a command has made. Nothing is
  /// recorded if the state is already as wanted.
  void FollowGpuOperator(const std::string& label,
                         std::function<void(const std::optional<Error>&)> done);

  /// Records the command as refused. If its ID is in the journal, `done` gets the earlier receipt.
  net::Coroutine Reject(Command command, Error why, ReceiptCallback done);

  /// Adds an entry to the journal for something that was done without the controller, such as a
  /// diagnostic run's verdicts. The entry gets a random ID unless `command` has one. `done` is
  /// told whether the entry has been stored.
  net::Coroutine Record(Command command, std::vector<ChangeRecord> changes,
                        std::function<void(bool)> done);

  /// Whether a command is running.
  bool IsWorking() const { return working_; }
  /// Whether the command with this ID is running or waiting.
  bool IsWorkingOn(const std::string& id) const { return open_ids_.contains(id); }

  /// The time since boot of the last change. Readings from before then may be out of date.
  std::chrono::nanoseconds ChangedAt() const { return changed_at_; }

  /// For `co_await`: calls `work` with the journal, on the journal's thread, and returns its
  /// result.
  template <typename Work>
  auto InJournal(Work work) {
    return scheduler_->Run(Thread::kDisk,
                           [journal = journal_, work = std::move(work)] { return work(*journal); });
  }
  /// Returns false if the callers who have no permission are causing journal entries too fast.
  bool AdmitUnprivilegedEntry() { return unpermitted_entries_.Take(now_()); }
  bool JournalIsBusy() const { return scheduler_->Unfinished(Thread::kDisk) >= kMaxWaiting; }

 private:
  using Thread = ControlScheduler::Thread;

  struct QueuedCommand {
    Command command;
    std::chrono::nanoseconds deadline;
    ReceiptCallback done;
    bool names_unknown_run = false;  // The journal does not have the run that it cancels.
  };

  void ExpireWaiting();
  void StartNext();
  /// Waits for whatever the command's plan has to be based on, and then calls `Prepare`.
  net::Coroutine Begin(QueuedCommand queued);
  /// Plans the command and writes it to the journal, and then calls `Execute` or `Finish`.
  net::Coroutine Prepare(QueuedCommand queued);
  net::Coroutine Execute(QueuedCommand queued, CommandPlan plan);
  /// `is_new` is false for a receipt that adds nothing to the audit log.
  void Finish(const QueuedCommand& queued, const Receipt& receipt, bool is_new);

  Result<CommandPlan> DraftFor(const Command& command) const;
  wire::DetachRecord DetachRecordAfter(const Command& command) const;
  void UpdateDetached(ChangeRecord& change, const Command& command, const Result<>& stored);
  void UpdateHealth(PlanStep& step, const Command& command) const;
  void StartOrCancelRun(CommandPlan& plan, const Command& command) const;
  /// For `co_await`: waits until the repairs that the command starts or cancels are stored.
  net::AwaitCallback<> StartOrCancelRepairs(CommandPlan& plan, const Command& command) const;
  void ReadChanges();
  void RenewOperatorPause();
  Receipt NewReceipt(Command command) const;

  /// For `co_await`: calls `work` with a probe client, on the probes' thread.
  template <typename Work>
  auto WithProbes(std::chrono::nanoseconds deadline, Work work);
  /// For `co_await`: stops the diagnostic tests that the plan would disturb, and returns whether
  /// there were any. `closed` has the vendors whose drivers the command is going to close.
  net::AwaitCallback<bool> StopTestsFor(const Command& command, const CommandPlan& plan,
                                        const std::set<Vendor>& closed);
  /// For `co_await`: waits until the condition holds or the deadline passes, and returns whether
  /// the condition holds.
  net::AwaitCallback<bool> WaitUntil(std::function<bool()> condition,
                                     std::chrono::nanoseconds deadline);
  void Poll(std::function<bool()> condition, std::chrono::nanoseconds deadline,
            std::function<void(bool)> done);

  std::function<std::chrono::nanoseconds()> now_;
  std::shared_ptr<ControlProbes> probes_;
  ControllerHooks hooks_;
  std::shared_ptr<Journal> journal_;

  std::deque<QueuedCommand> waiting_;
  std::set<std::string> open_ids_;
  bool working_ = false;
  std::string detach_file_;
  wire::DetachRecord detached_;
  bool operator_command_is_open_ = false;
  std::chrono::nanoseconds changed_at_{};
  RateLimiter unpermitted_entries_{60, 1};  // Limits the journal entries of refused callers.

  // This is destroyed first, because its callbacks use the other members.
  std::unique_ptr<ControlScheduler> scheduler_;
};

}  // namespace gpuward::agent
