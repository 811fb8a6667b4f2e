// Carries out a node's repairs. `repair_starts.h` and `repair_steps.h` decide, and this class
// stores what they have decided, and only then resets, reboots or tests. So whenever the agent is
// killed, the next agent knows of all that may have been done. Use the runner from the event loop's
// thread only.
#pragma once

#include <map>
#include <set>

#include "agent/repair/last_seen_processes.h"
#include "agent/repair/repair_state.h"
#include "agent/sampling/machine.h"
#include "control/plan.h"
#include "model/diagnostic.h"
#include "net/background_queue.h"

namespace gpuward::agent {

/// Everything that the runner asks of the rest of the agent.
struct RepairHooks {
  std::function<const Node&()> latest_node;
  net::Task publish_soon;
  /// Returns the answer of the fleet's breaker, or nothing if the node belongs to no fleet.
  std::function<std::optional<RepairPermit>()> permit;
  std::function<bool(const Gpu&)> awaits_links;
  std::function<bool()> command_is_running;
  std::function<void(const Command&, std::function<void(const Receipt&)>)> submit;
  std::function<void(const std::string& run_id)> cancel_test;
  /// Adds an entry to the audit log.
  std::function<void(Command, ChangeRecord)> audit;
  /// Ends the jobs on these GPUs. It is called in every round until they have ended.
  std::function<void(const std::vector<std::string>& uuids, const std::string& who,
                     const std::string& why)>
      end_holders;
};

class RepairRunner {
 public:
  /// `last_withdrawn` has the GPUs that a repair kept out of service when the last agent stopped.
  RepairRunner(net::EventLoop& loop, std::string file, const Machine& machine,
               std::span<const std::string> last_withdrawn, RepairHooks hooks);

  void Configure(config::RepairPolicy policy) { policy_ = std::move(policy); }

  /// Fills in `Node::repairs`, and returns the findings that keep GPUs out of service, by UUID.
  std::map<std::string, HealthReason> Annotate(Node& node);

  /// Starts and advances the repairs. An on-demand agent never calls it, and so only shows them.
  void OnPublished();

  Result<> PlanCommand(CommandPlan& plan, const Command& command) const;
  /// `done` is called once the runner has tried to store the change.
  void ApplyCommand(CommandPlan& plan, const Command& command, net::Task done);

  /// Lets a GPU return to service untested, after a repair that has ended without a pass.
  void OnHealthClear(const std::string& uuid);
  /// Call it with each report of a diagnostic run.
  void OnDiagReport(const DiagReport& report);
  /// Call it for each child process that the agent has reaped.
  void OnChildExit(pid_t pid, int wait_status);

 private:
  RepairContext Context() const;
  /// Applies `change` to the repairs, and then audits, stores and publishes whatever has changed.
  void Update(const std::function<void()>& change);
  void AuditStep(const RepairState* before, const RepairState& after) const;
  void Save();
  /// Does what the repairs ask for, provided that they are stored.
  void Act();
  void StartRebootCommand();

  std::string file_;
  std::string boot_id_;
  LastSeenProcesses processes_;
  RepairHooks hooks_;
  config::RepairPolicy policy_;
  RepairStates states_;
  RepairStates stored_;
  bool is_saving_ = false;
  std::string save_error_;
  std::vector<net::Task> awaiting_save_;
  std::set<std::string> sent_ids_;  // The commands that this agent has sent for the present steps.
  // A repair that an earlier agent has left at `kRebooting` has had its command.
  bool reboot_was_started_ = false;
  pid_t reboot_pid_ = 0;
  net::BackgroundQueue disk_;
};

}  // namespace gpuward::agent
