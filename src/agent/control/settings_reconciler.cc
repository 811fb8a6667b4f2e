#include "agent/control/settings_reconciler.h"

#include <algorithm>

#include "agent/control/detach_file.h"
#include "base/log.h"
#include "base/system/file.h"
#include "base/system/random.h"
#include "base/text/strings.h"
#include "control/setting_value.h"

namespace gpuward::agent {
namespace {

using namespace std::chrono_literals;
using enum Action;

// These are the values of `Command::who` in the reconciler's own commands.
constexpr std::string_view kJobSenderPrefix = "job:";
constexpr std::string_view kConfigSender = "config";

// A round that was under way during a change may still report the old value for this long.
constexpr auto kRoundInFlight = 100ms;
constexpr auto kDelayIfInUse = 5s;
constexpr auto kDelayAfterRefusal = 30s;
constexpr auto kDelayAfterFailure = 2s;  // The delay doubles with each further failure.
constexpr int kMaxTries = 5;
constexpr double kMaxWatts = 2000;  // No GPU draws more than this.

bool IsTemporaryRefusal(ErrorCode code) {
  using enum ErrorCode;
  return code == kInUse || code == kGpuUnavailable || code == kNotRecorded || code == kBusy ||
         code == kExpired;
}

}  // namespace

SettingsReconciler::SettingsReconciler(std::string job_modes_file, std::string override_file,
                                       const std::string& boot_id, Submit submit,
                                       std::function<std::chrono::nanoseconds()> now)
    : job_modes_file_(std::move(job_modes_file)),
      submit_(std::move(submit)),
      now_(std::move(now)),
      job_modes_(
          ParseComputeModeOverrides(ReadFile(job_modes_file_, std::size_t{1} << 20).value_or(""))),
      overrides_(std::move(override_file), boot_id) {}

SettingsReconciler::~SettingsReconciler() { disk_.Drain(1s); }

void SettingsReconciler::Annotate(Node& node, const config::DeviceFilter& pins) {
  if (node.ready && !node.gpus.empty()) WarnOfUnmatched(node, pins);
  if (node.source != SnapshotOrigin::kAgent || (desired_.empty() && progress_.empty())) return;
  for (Gpu& gpu : node.gpus) {
    if (IsDetached(gpu)) continue;
    GpuProgress& progress = progress_[gpu.identity.uuid];
    UpdateProgress(gpu, pins, progress);
    const std::vector<std::string> differences = Differences(gpu, progress);
    if (differences.empty()) continue;
    AddReason(gpu, {"settings_drift", Join(differences, "; "),
                    "use `gpuward set`, or change control.settings in the config", node.time});
  }
}

void SettingsReconciler::WarnOfUnmatched(Node& node, const config::DeviceFilter& pins) const {
  for (const config::DesiredSetting& desired : desired_) {
    for (const config::SelectorRule& rule : desired.gpus) {
      if (std::ranges::any_of(node.gpus,
                              [&](const Gpu& gpu) { return pins.Selects(rule.selector, gpu); }))
        continue;
      node.agent.warnings.push_back(fmt::format("{}: control.settings: {} matches no GPU",
                                                rule.place, Quoted(rule.selector.text)));
    }
  }
}

std::map<Action, Instruction> SettingsReconciler::DesiredFor(
    const Gpu& gpu, const config::DeviceFilter& pins) const {
  std::map<Action, Instruction> wanted;
  for (const config::DesiredSetting& desired : desired_) {
    if (std::ranges::none_of(desired.gpus, [&](const config::SelectorRule& rule) {
          return pins.Selects(rule.selector, gpu);
        }))
      continue;
    for (const Instruction& instruction : desired.instructions)
      wanted[instruction.action] = instruction;
  }
  return wanted;
}

void SettingsReconciler::UpdateProgress(const Gpu& gpu, const config::DeviceFilter& pins,
                                        GpuProgress& progress) const {
  progress.vendor = gpu.vendor;
  const std::map<Action, Instruction> wanted = DesiredFor(gpu, pins);
  const double energy = gpu.sample.readings[Metric::kEnergy].value_or(progress.energy_joules);
  // A gap in the readings may hide a reset. The counter will reveal one only if the GPU cannot
  // have used as much energy during the gap as the counter held before it.
  const bool gap_may_hide_reset =
      !IsUp(gpu) && energy <= kMaxWatts * Seconds(now_() - gpu.sample.read_at);
  const bool gone = !gpu.index || gpu.health == Health::kLost || gap_may_hide_reset;
  const bool was_gone = std::exchange(progress.may_have_been_reset, gone);
  const bool was_reset = energy < std::exchange(progress.energy_joules, energy) || was_gone;
  std::erase_if(progress.settings, [&](const auto& entry) {
    return was_reset || !wanted.contains(entry.first) ||
           wanted.at(entry.first) != entry.second.instruction;
  });
  for (const auto& [action, instruction] : wanted)
    progress.settings.try_emplace(action, instruction,
                                  was_reset && !TraitsOf(action).is_disruptive);
  // The reset may have come in the middle of this round.
  if (was_reset) progress.changed_at = std::max(progress.changed_at, gpu.sample.read_at);
}

std::vector<std::string> SettingsReconciler::Differences(const Gpu& gpu,
                                                         const GpuProgress& progress) const {
  std::vector<std::string> differences;
  for (const auto& [action, setting] : progress.settings) {
    const std::string shown = ValueInReadings(gpu, setting.instruction);
    const bool set_by_job = action == kComputeMode && job_modes_.contains(gpu.identity.uuid);
    const bool drifted = !setting.due && !shown.empty();
    if (!IsUp(gpu) || set_by_job || shown == setting.instruction.value ||
        (setting.problem.empty() && !drifted))
      continue;
    differences.push_back(fmt::format("{} should be {}{}{}{}{}", EnumName(action),
                                      setting.instruction.value, shown.empty() ? "" : " but is ",
                                      shown, setting.problem.empty() ? "" : ": ", setting.problem));
  }
  return differences;
}

void SettingsReconciler::Act(const Node& node, bool controller_is_busy) {
  if (!node.ready || (desired_.empty() && job_modes_.empty())) return;
  for (const Gpu& gpu : node.gpus) {
    GpuProgress& progress = progress_[gpu.identity.uuid];
    const auto may_act = [&] {
      return IsUp(gpu) && !progress.command_is_open && gpu.sample.read_at > progress.changed_at &&
             node.taken_at > progress.retry_at;
    };
    if (!controller_is_busy && may_act() && job_modes_.contains(gpu.identity.uuid))
      RestoreComputeMode(gpu);
    if (may_act()) ApplyNextDue(gpu, progress);
  }
}

// A reset ends an override. If no reading shows the setting, only the energy counter can reveal
// that there has been a reset.
bool SettingsReconciler::IsOverridden(const Gpu& gpu, const Instruction& configured) const {
  const auto entry = overrides_.Find(gpu.identity.uuid, configured.action);
  if (!entry || entry->configured != configured.value) return false;
  const double energy = gpu.sample.readings[Metric::kEnergy].value_or(entry->energy_joules);
  if (TraitsOf(gpu.vendor).energy_counter_shows_reset && energy < entry->energy_joules)
    return false;
  const std::string shown = ValueInReadings(gpu, {configured.action});
  return shown.empty() || shown == entry->value;
}

bool SettingsReconciler::NeedsApplying(const Gpu& gpu, const SettingProgress& setting) {
  if (!setting.reading_is_stale && IsOverridden(gpu, setting.instruction)) return false;
  overrides_.Erase(gpu.identity.uuid, setting.instruction.action);
  return !setting.attempted &&
         (setting.reading_is_stale ||
          ValueInReadings(gpu, setting.instruction) != setting.instruction.value);
}

void SettingsReconciler::RecordOverride(const Command& command, const ChangeRecord& change,
                                        const GpuProgress& progress) {
  if (command.who == kConfigSender || command.who.starts_with(kJobSenderPrefix) ||
      !command.job.empty())
    return;
  const auto setting = progress.settings.find(change.action);
  if (setting == progress.settings.end()) return;
  overrides_.Put({change.uuid, change.action, setting->second.instruction.value,
                  change.after.empty() ? change.wanted : change.after, progress.energy_joules});
}

// A setting stays due until the round after its command, so that the old value is not reported as
// drift in the meantime.
void SettingsReconciler::ApplyNextDue(const Gpu& gpu, GpuProgress& progress) {
  for (auto& [action, setting] : progress.settings) {
    if (!setting.due || (action == kComputeMode && job_modes_.contains(gpu.identity.uuid)))
      continue;
    if (!NeedsApplying(gpu, setting)) {
      setting.due = false;
      if (!setting.attempted) setting.problem.clear();
    } else if (TraitsOf(action).is_disruptive && !DescribeUse(gpu, "").empty()) {
      setting.problem = "the change waits until the GPU is free";
    } else {
      Send(gpu, {.who = std::string(kConfigSender), .instructions = {setting.instruction}},
           [&progress, instruction = setting.instruction](const Receipt& receipt, bool is_final) {
             const auto found = progress.settings.find(instruction.action);
             if (found == progress.settings.end() || found->second.instruction != instruction)
               return;
             found->second.attempted = is_final;
             found->second.problem = receipt.outcome == Outcome::kPending
                                         ? "the change waits for a reset"
                                         : receipt.error.value_or(Error()).message;
           });
      return;
    }
  }
}

void SettingsReconciler::RestoreComputeMode(const Gpu& gpu) {
  const std::string uuid = gpu.identity.uuid;
  const ComputeModeOverride entry = job_modes_.at(uuid);
  std::vector<Claim> claims = gpu.claims;
  std::erase_if(claims, [](const Claim& claim) {
    return claim.owner.kind == OwnerKind::kDiag || claim.owner.kind == OwnerKind::kRun;
  });
  if (std::ranges::any_of(claims, [&](const Claim& claim) { return claim.owner.id == entry.job; }))
    return;
  if (!gpu.sample.compute_mode) return;
  if (entry.restored || ValueInReadings(gpu, {kComputeMode}) != entry.job_mode) {
    job_modes_.erase(uuid);
    StoreJobModes();
    return;
  }
  // The next job may already hold the GPU, and it must not inherit the mode.
  const std::string next = claims.empty() ? "" : claims.front().owner.id;
  if (!DescribeUse(gpu, next).empty()) return;
  Send(gpu,
       {.who = std::string(kJobSenderPrefix) + entry.job,
        .instructions = {{kComputeMode, entry.original_mode}},
        .job = next},
       [this, uuid, job = entry.job](const Receipt&, bool is_final) {
         if (job_modes_.contains(uuid) && job_modes_.at(uuid).job == job)
           job_modes_.at(uuid).restored = is_final;
       });
}

void SettingsReconciler::Send(const Gpu& gpu, Command command,
                              std::function<void(const Receipt&, bool)> done) {
  GpuProgress& progress = progress_.at(gpu.identity.uuid);
  progress.command_is_open = true;
  command.id = RandomHex(8);
  command.time = std::chrono::system_clock::now();
  command.gpus = gpu.identity.uuid;
  command.timeout = 2min;
  submit_(std::move(command), [this, &progress, done = std::move(done)](const Receipt& receipt) {
    const ErrorCode code = CodeOf(receipt.error);
    progress.command_is_open = false;
    const bool failed = code == ErrorCode::kFailed || code == ErrorCode::kTimedOut ||
                        code == ErrorCode::kInterrupted;
    progress.consecutive_failures = failed ? (progress.consecutive_failures + 1) % kMaxTries : 0;
    if (progress.consecutive_failures > 0)
      progress.retry_at = now_() + kDelayAfterFailure * (1 << (progress.consecutive_failures - 1));
    if (IsTemporaryRefusal(code))
      progress.retry_at = now_() + (code == ErrorCode::kInUse ? kDelayIfInUse : kDelayAfterRefusal);
    done(receipt, !IsTemporaryRefusal(code) && progress.consecutive_failures == 0);
  });
}

void SettingsReconciler::OnReceipt(const Receipt& receipt) {
  const Command& command = receipt.command;
  const bool is_for_job =
      !command.job.empty() && !command.who.starts_with(kJobSenderPrefix) && !command.dry_run;
  for (const ChangeRecord& change : receipt.changes) {
    const bool done = change.outcome == Outcome::kDone;
    if (change.action == kAttach && done) OnAttach(command);
    const bool takes_over =
        change.outcome == Outcome::kUnchanged && job_modes_.contains(change.uuid);
    if (is_for_job && change.action == kComputeMode &&
        (done || takes_over || change.outcome == Outcome::kUnknown)) {
      ComputeModeOverride& entry = job_modes_[change.uuid];
      entry = {entry.original_mode.empty() ? change.before : entry.original_mode, change.wanted,
               command.job};
      StoreJobModes();
    }
    if (!done || change.uuid.empty()) continue;
    GpuProgress& progress = progress_[change.uuid];
    progress.changed_at = now_() + kRoundInFlight;
    RecordOverride(command, change, progress);
    // A change of MIG mode resets some GPUs, and decides whether there is a compute mode.
    if (change.action == kReset) MakeAllDue(change.uuid, progress, std::nullopt);
    if (change.action == kMig) MakeAllDue(change.uuid, progress, kMig);
  }
}

void SettingsReconciler::OnAttach(const Command& command) {
  for (auto& [uuid, progress] : progress_) {
    if (command.who != kGpuOperator || progress.vendor == kGpuOperatorVendor)
      MakeAllDue(uuid, progress, std::nullopt);
  }
}

void SettingsReconciler::MakeAllDue(const std::string& uuid, GpuProgress& progress,
                                    std::optional<Action> except) {
  for (const Action action : kAllValues<Action>) {
    if (action == except) continue;
    progress.settings.erase(action);
    overrides_.Erase(uuid, action);
  }
}

void SettingsReconciler::StoreJobModes() {
  disk_.PostReplacingPending(
      [path = job_modes_file_, text = FormatComputeModeOverrides(job_modes_)] {
        if (const Result<> written = ReplaceFile(path, text, 0644); !written)
          Log(LogLevel::kWarning, MessageWithHint(written.error()));
      });
}

}  // namespace gpuward::agent
