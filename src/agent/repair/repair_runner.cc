#include "agent/repair/repair_runner.h"

#include <sys/wait.h>

#include <algorithm>

#include "agent/repair/repair_file.h"
#include "agent/repair/repair_starts.h"
#include "agent/repair/repair_steps.h"
#include "base/log.h"
#include "base/system/process.h"
#include "base/system/random.h"

namespace gpuward::agent {
namespace {

using enum RepairStep;

bool IsRebooting(const RepairState& state) { return state.repair.step == kRebooting; }

/// A card that has never started has no UUID of its own. It gets one if the reboot brings it back.
void FollowIdentification(RepairState& state, const Node& node) {
  if (!state.repair.uuid.starts_with(kUnidentifiedPrefix) || state.repair.HasEnded()) return;
  for (const Gpu& gpu : node.gpus) {
    if (!state.pci_address.empty() && gpu.identity.pci_address == state.pci_address)
      state.repair.uuid = gpu.identity.uuid;
  }
}

}  // namespace

RepairRunner::RepairRunner(net::EventLoop& loop, std::string file, const Machine& machine,
                           std::span<const std::string> last_withdrawn, RepairHooks hooks)
    : file_(std::move(file)),
      boot_id_(machine.BootId()),
      processes_(machine.proc_root),
      hooks_(std::move(hooks)),
      states_(ReadRepairFile(file_, last_withdrawn, std::chrono::system_clock::now())),
      stored_(states_),
      reboot_was_started_(std::ranges::any_of(states_, IsRebooting)),
      disk_(loop) {
  // A diagnostic run ends with its agent, so a test that had begun must begin again.
  for (RepairState& state : states_) {
    if (state.repair.step == kTesting) state.command_id.clear();
  }
}

std::map<std::string, HealthReason> RepairRunner::Annotate(Node& node) {
  std::map<std::string, HealthReason> findings;
  for (RepairState& state : states_) {
    FollowIdentification(state, node);
    Repair& shown = node.repairs.emplace_back(state.repair);
    if (!save_error_.empty() && !shown.HasEnded())
      shown.message = "the repair waits, because it cannot be stored: " + save_error_;
    if (auto finding = FindingOf(state)) findings.emplace(state.repair.uuid, *std::move(finding));
  }
  return findings;
}

void RepairRunner::OnPublished() {
  if (!hooks_.latest_node().ready) return;
  processes_.Observe(hooks_.latest_node());
  if (states_.empty() && stored_.empty() && policy_.automatic == config::Automation::kOff) return;
  const RepairContext context = Context();
  Update([&] {
    AdvanceRepairs(states_, context);
    StartAutomaticRepairs(states_, context);
  });
  for (const RepairState& state : states_) {
    if (const std::vector<std::string> uuids = OverdueGpus(state, context); !uuids.empty())
      hooks_.end_holders(uuids, "repair:" + state.repair.id,
                         "a GPU's repair has reached its deadline");
  }
}

Result<> RepairRunner::PlanCommand(CommandPlan& plan, const Command& command) const {
  return PlanRepairCommand(plan, command, states_, policy_);
}

void RepairRunner::ApplyCommand(CommandPlan& plan, const Command& command, net::Task done) {
  Update([&] { ApplyRepairCommand(plan, command, states_, Context()); });
  if (is_saving_) {
    awaiting_save_.push_back(std::move(done));
  } else {
    done();
  }
}

void RepairRunner::OnHealthClear(const std::string& uuid) {
  Update([&] {
    RepairState* state = FindRepair(states_, uuid);
    if (!state || state->repair.IsUnderWay() || !state->needs_test) return;
    state->needs_test = false;
    state->repair.action.clear();
  });
}

void RepairRunner::OnDiagReport(const DiagReport& report) {
  if (report.ended_at) Update([&] { OnTestEnded(states_, report, Context()); });
}

// A command that reboots the node is often killed by the shutdown that it has begun, so only an
// exit status counts as a failure.
void RepairRunner::OnChildExit(pid_t pid, int wait_status) {
  if (pid != reboot_pid_) return;
  reboot_pid_ = 0;
  if (!WIFEXITED(wait_status) || WEXITSTATUS(wait_status) == 0) return;
  Update([&] {
    OnRebootCommandFailed(states_, "it " + DescribeExit(wait_status), hooks_.latest_node().time);
  });
}

RepairContext RepairRunner::Context() const {
  return {.node = hooks_.latest_node(),
          .policy = policy_,
          .boot_id = boot_id_,
          .permit = hooks_.permit(),
          .command_is_running = hooks_.command_is_running(),
          .awaits_links = hooks_.awaits_links,
          .last_seen_process = std::bind_front(&LastSeenProcesses::FindRunning, &processes_),
          .new_id = [] { return RandomHex(8); }};
}

void RepairRunner::Update(const std::function<void()>& change) {
  const RepairStates before = states_;
  change();
  for (const RepairState& state : states_) {
    const RepairState* earlier = FindRepair(before, state.repair.uuid);
    if (earlier && earlier->repair.id != state.repair.id) earlier = nullptr;
    if (earlier && earlier->repair.step == state.repair.step) continue;
    AuditStep(earlier, state);
    if (earlier && earlier->repair.step == kTesting && state.repair.step == kCancelled)
      hooks_.cancel_test(earlier->command_id);
  }
  if (states_ != before) hooks_.publish_soon();
  states_ == stored_ ? Act() : Save();
}

void RepairRunner::AuditStep(const RepairState* before, const RepairState& after) const {
  const Repair& repair = after.repair;
  // The command that starts a repair has an entry of its own.
  if (!before && !repair.automatic) return;
  const std::string message = repair.message.empty() && !before ? repair.cause : repair.message;
  const ChangeRecord change{.index = repair.index,
                            .uuid = repair.uuid,
                            .action = Action::kRepairStep,
                            .before = std::string(before ? EnumName(before->repair.step) : ""),
                            .after = std::string(EnumName(repair.step)),
                            .outcome = Outcome::kDone,
                            .message = message};
  LogInfo("repair {} of {}: {}{}{}", repair.id, DisplayName(change), change.after,
          message.empty() ? "" : ": ", message);
  hooks_.audit({.who = "repair:" + repair.id,
                .gpus = repair.uuid,
                .instructions = {{Action::kRepairStep, change.after}}},
               change);
}

// After a failure, the next round tries again.
void RepairRunner::Save() {
  if (std::exchange(is_saving_, true)) return;
  disk_.Fetch([file = file_, states = states_] { return WriteRepairFile(file, states); },
              [this, written = states_](const Result<>& saved) {
                is_saving_ = false;
                save_error_ = saved ? "" : saved.error().message;
                if (saved) {
                  stored_ = written;
                  states_ == stored_ ? Act() : Save();
                }
                if (is_saving_) return;
                for (const net::Task& task : std::exchange(awaiting_save_, {})) task();
              });
}

void RepairRunner::Act() {
  if (is_saving_ || !hooks_.latest_node().ready) return;
  std::vector<Command> due;
  std::set<std::string> current_ids;
  for (const RepairState& state : states_) {
    if (state.command_id.empty()) continue;
    current_ids.insert(state.command_id);
    if (!sent_ids_.contains(state.command_id)) due.push_back(CommandOf(state, Context()));
  }
  sent_ids_ = std::move(current_ids);
  for (const Command& command : due) {
    hooks_.submit(command, [this](const Receipt& receipt) {
      Update([&] { OnRepairReceipt(states_, receipt, Context()); });
    });
  }
  const bool wants_reboot = std::ranges::any_of(states_, IsRebooting);
  if (!std::exchange(reboot_was_started_, wants_reboot) && wants_reboot) StartRebootCommand();
}

void RepairRunner::StartRebootCommand() {
  const Result<pid_t> started = policy_.reboot_command.empty()
                                    ? Fail("repair.reboot_command is no longer set")
                                    : Spawn({.arguments = policy_.reboot_command});
  reboot_pid_ = started.value_or(0);
  if (started) return;
  Update(
      [&] { OnRebootCommandFailed(states_, started.error().message, hooks_.latest_node().time); });
}

}  // namespace gpuward::agent
