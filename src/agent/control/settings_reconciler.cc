#include "agent/control/settings_reconciler.h"

#include <algorithm>

#include "agent/control/detach_file.h"
#include "base/log.h"
#include "base/system/file.h"
#include "base/system/random.h"
#include "base/text/strings.h"
#include "base/time/clock.h"

namespace gpuward::agent {
namespace {

using namespace std::chrono_literals;
using enum Action;

constexpr std::string_view kOnLoanReturn = "job:";
constexpr std::string_view kOnConfig = "config";
constexpr auto kRoundInFlight = 100ms;
constexpr auto kPauseIfInUse = 5s;
constexpr auto kPauseAfterFailure = 2s;  // It doubles with each.
constexpr int kMaxTries = 5;
constexpr auto kPauseAfterTrouble = 30s;
constexpr double kMaxWatts = 2000;  // Of any GPU.

/// What the GPU's readings show of the setting. Empty if they do not.
std::string Shown(const Gpu& gpu, const Instruction& instruction) {
  const Readings& readings = gpu.sample.readings;
  const auto on_or_off = [&](Metric metric) {
    return std::string(readings[metric] ? SwitchValue(readings.IsSet(metric)) : "");
  };
  const Reading& configured = readings[Metric::kConfiguredPowerLimit];
  const Reading& watts = configured ? configured : readings[Metric::kPowerLimit];
  switch (instruction.action) {
    case kPersistence:
      return on_or_off(Metric::kPersistenceEnabled);
    case kEcc:
      return on_or_off(Metric::kEccEnabled);
    case kMig:
      return on_or_off(Metric::kPartitioningEnabled);
    case kComputeMode:
      return std::string(gpu.sample.compute_mode.transform(Word<ComputeMode>).value_or(""));
    case kPowerLimit:
      return watts && instruction.value != kDefaultValue ? WattsValue(*watts) : "";
    default:
      return {};
  }
}

bool MayPass(ErrorCode code) {
  using enum ErrorCode;
  return code == kInUse || code == kGpuUnavailable || code == kNotRecorded || code == kBusy ||
         code == kExpired;
}

}  // namespace

SettingsReconciler::SettingsReconciler(std::string loans_file, std::string override_file,
                                       const std::string& boot_id, Submit submit)
    : loans_file_(std::move(loans_file)),
      submit_(std::move(submit)),
      loans_(ParseLoans(ReadFile(loans_file_, std::size_t{1} << 20).value_or(""))),
      overrides_(std::move(override_file), boot_id) {}

SettingsReconciler::~SettingsReconciler() { disk_.Drain(1s); }

void SettingsReconciler::Annotate(Node& node, const config::DeviceFilter& pins) {
  if (node.ready && !node.gpus.empty()) WarnOfUnmatched(node, pins);
  if (node.source != Source::kAgent || (desires_.empty() && standings_.empty())) return;
  for (Gpu& gpu : node.gpus) {
    if (IsDetached(gpu)) continue;
    Standing& standing = standings_[gpu.identity.uuid];
    Update(gpu, pins, standing);
    const std::vector<std::string> differences = Differences(gpu, standing);
    if (differences.empty()) continue;
    AddReason(gpu, {"settings_drift", Join(differences, "; "),
                    "use `gpuward set`, or change control.settings in the config", node.time});
  }
}

void SettingsReconciler::WarnOfUnmatched(Node& node, const config::DeviceFilter& pins) const {
  for (const config::DesiredSetting& desire : desires_) {
    for (const config::SelectorRule& rule : desire.gpus) {
      if (std::ranges::any_of(node.gpus,
                              [&](const Gpu& gpu) { return pins.Names(rule.selector, gpu); }))
        continue;
      node.agent.warnings.push_back(fmt::format("{}: control.settings: {} matches no GPU",
                                                rule.place, Quoted(rule.selector.text)));
    }
  }
}

void SettingsReconciler::Update(const Gpu& gpu, const config::DeviceFilter& pins,
                                Standing& standing) const {
  standing.vendor = gpu.vendor;
  std::map<Action, Instruction> wanted;
  for (const config::DesiredSetting& desire : desires_) {
    if (std::ranges::none_of(desire.gpus, [&](const config::SelectorRule& rule) {
          return pins.Names(rule.selector, gpu);
        }))
      continue;
    for (const Instruction& instruction : desire.instructions)
      wanted[instruction.action] = instruction;
  }
  const double energy = gpu.sample.readings[Metric::kEnergy].value_or(standing.energy);
  // A break in the readings may hide a reset, unless the energy count is too high to be reached
  // again in that time.
  const bool hidden = !IsUp(gpu) && energy <= kMaxWatts * Seconds(SinceBoot() - gpu.sample.read_at);
  const bool gone = !gpu.index || gpu.health == Health::kLost || hidden;
  const bool was_gone = std::exchange(standing.was_gone, gone);
  const bool restarted = energy < std::exchange(standing.energy, energy) || was_gone;
  std::erase_if(standing.settings, [&](const auto& entry) {
    return restarted || !wanted.contains(entry.first) ||
           wanted.at(entry.first) != entry.second.instruction;
  });
  for (const auto& [action, instruction] : wanted)
    standing.settings.try_emplace(action, instruction,
                                  restarted && !TraitsOf(action).is_disruptive);
  // The reset may have come in the middle of this round.
  if (restarted) standing.current_from = std::max(standing.current_from, gpu.sample.read_at);
}

std::vector<std::string> SettingsReconciler::Differences(const Gpu& gpu,
                                                         const Standing& standing) const {
  std::vector<std::string> differences;
  for (const auto& [action, setting] : standing.settings) {
    const std::string shown = Shown(gpu, setting.instruction);
    const bool on_loan = action == kComputeMode && loans_.contains(gpu.identity.uuid);
    const bool drifted = !setting.due && !shown.empty();
    if (!IsUp(gpu) || on_loan || shown == setting.instruction.value ||
        (setting.why.empty() && !drifted))
      continue;
    differences.push_back(fmt::format("{} should be {}{}{}{}{}", Word(action),
                                      setting.instruction.value, shown.empty() ? "" : " but is ",
                                      shown, setting.why.empty() ? "" : ": ", setting.why));
  }
  return differences;
}

void SettingsReconciler::Act(const Node& node, bool others_wait) {
  if (!node.ready || (desires_.empty() && loans_.empty())) return;
  for (const Gpu& gpu : node.gpus) {
    Standing& standing = standings_[gpu.identity.uuid];
    const auto may_act = [&] {
      return IsUp(gpu) && !standing.busy && gpu.sample.read_at > standing.current_from &&
             node.taken_at > standing.retry_at;
    };
    if (!others_wait && may_act() && loans_.contains(gpu.identity.uuid)) TakeBack(gpu);
    if (may_act()) ApplyDue(gpu, standing);
  }
}

// A reset takes the override away. Where no reading shows the setting, only the energy counter can
// tell of one.
bool SettingsReconciler::IsOverridden(const Gpu& gpu, const Instruction& configured) const {
  const auto entry = overrides_.Find(gpu.identity.uuid, configured.action);
  if (!entry || entry->configured != configured.value) return false;
  const double energy = gpu.sample.readings[Metric::kEnergy].value_or(entry->energy_joules);
  // Only NVIDIA's counter goes on across a restart of the agent, and starts again at a reset.
  if (gpu.vendor == Vendor::kNvidia && energy < entry->energy_joules) return false;
  const std::string shown = Shown(gpu, {configured.action});
  return shown.empty() || shown == entry->value;
}

bool SettingsReconciler::NeedsApplying(const Gpu& gpu, const Setting& setting) {
  if (!setting.doubted && IsOverridden(gpu, setting.instruction)) return false;
  overrides_.Erase(gpu.identity.uuid, setting.instruction.action);
  return !setting.applied &&
         (setting.doubted || Shown(gpu, setting.instruction) != setting.instruction.value);
}

void SettingsReconciler::NoteOverride(const Command& command, const Change& change,
                                      const Standing& standing) {
  if (command.who == kOnConfig || command.who.starts_with(kOnLoanReturn) || !command.job.empty())
    return;
  const auto setting = standing.settings.find(change.action);
  if (setting == standing.settings.end()) return;
  overrides_.Put({change.uuid, change.action, setting->second.instruction.value,
                  change.after.empty() ? change.wanted : change.after, standing.energy});
}

// A setting stays due until a reading shows it, so that none is taken for drift on its way there.
void SettingsReconciler::ApplyDue(const Gpu& gpu, Standing& standing) {
  for (auto& [action, setting] : standing.settings) {
    if (!setting.due || (action == kComputeMode && loans_.contains(gpu.identity.uuid))) continue;
    if (!NeedsApplying(gpu, setting)) {
      setting.due = false;
      if (!setting.applied) setting.why.clear();
    } else if (TraitsOf(action).is_disruptive && !Occupant(gpu, "").empty()) {
      setting.why = "it waits until the GPU is free";
    } else {
      Send(gpu, {.who = std::string(kOnConfig), .instructions = {setting.instruction}},
           [&standing, instruction = setting.instruction](const Receipt& receipt, bool settled) {
             const auto found = standing.settings.find(instruction.action);
             if (found == standing.settings.end() || found->second.instruction != instruction)
               return;
             found->second.applied = settled;
             found->second.why = receipt.outcome == Outcome::kPending
                                     ? "it waits for a reset"
                                     : receipt.error.value_or(Error()).message;
           });
      return;
    }
  }
}

void SettingsReconciler::TakeBack(const Gpu& gpu) {
  const std::string uuid = gpu.identity.uuid;
  const ComputeModeOverride loan = loans_.at(uuid);
  if (std::ranges::any_of(gpu.claims,
                          [&](const Claim& claim) { return claim.owner.id == loan.job; }))
    return;
  if (!gpu.sample.compute_mode) return;
  if (loan.returned || Shown(gpu, {kComputeMode}) != loan.lent) {
    loans_.erase(uuid);
    StoreLoans();
    return;
  }
  // The next job may hold it already, and must not inherit the mode.
  const std::string next = gpu.claims.empty() ? "" : gpu.claims.front().owner.id;
  if (!Occupant(gpu, next).empty()) return;
  Send(gpu,
       {.who = std::string(kOnLoanReturn) + loan.job,
        .instructions = {{kComputeMode, loan.before}},
        .job = next},
       [this, uuid, job = loan.job](const Receipt&, bool settled) {
         if (loans_.contains(uuid) && loans_.at(uuid).job == job)
           loans_.at(uuid).returned = settled;
       });
}

void SettingsReconciler::Send(const Gpu& gpu, Command command,
                              std::function<void(const Receipt&, bool)> then) {
  Standing& standing = standings_.at(gpu.identity.uuid);
  standing.busy = true;
  command.id = RandomHex(8);
  command.time = std::chrono::system_clock::now();
  command.gpus = gpu.identity.uuid;
  command.timeout = 2min;
  submit_(std::move(command), [&standing, then = std::move(then)](const Receipt& receipt) {
    const ErrorCode code = CodeOf(receipt.error);
    standing.busy = false;
    const bool failed = code == ErrorCode::kFailed || code == ErrorCode::kTimedOut ||
                        code == ErrorCode::kInterrupted;
    standing.failures = failed ? (standing.failures + 1) % kMaxTries : 0;
    if (standing.failures > 0)
      standing.retry_at = SinceBoot() + kPauseAfterFailure * (1 << (standing.failures - 1));
    if (MayPass(code))
      standing.retry_at =
          SinceBoot() + (code == ErrorCode::kInUse ? kPauseIfInUse : kPauseAfterTrouble);
    then(receipt, !MayPass(code) && standing.failures == 0);
  });
}

void SettingsReconciler::OnReceipt(const Receipt& receipt) {
  const Command& command = receipt.command;
  const bool borrows =
      !command.job.empty() && !command.who.starts_with(kOnLoanReturn) && !command.dry_run;
  for (const Change& change : receipt.changes) {
    const bool done = change.outcome == Outcome::kDone;
    if (change.action == kAttach && done) OnAttach(command);
    const bool takes_over = change.outcome == Outcome::kUnchanged && loans_.contains(change.uuid);
    if (borrows && change.action == kComputeMode &&
        (done || takes_over || change.outcome == Outcome::kUnknown)) {
      ComputeModeOverride& loan = loans_[change.uuid];
      loan = {loan.before.empty() ? change.before : loan.before, change.wanted, command.job};
      StoreLoans();
    }
    if (!done || change.uuid.empty()) continue;
    Standing& standing = standings_[change.uuid];
    standing.current_from = SinceBoot() + kRoundInFlight;
    NoteOverride(command, change, standing);
    // A change of MIG mode resets some GPUs, and decides whether there is a compute mode.
    if (change.action == kReset) ApplyAgain(change.uuid, standing, std::nullopt);
    if (change.action == kMig) ApplyAgain(change.uuid, standing, kMig);
  }
}

void SettingsReconciler::OnAttach(const Command& command) {
  for (auto& [uuid, standing] : standings_) {
    // The GPU Operator's pause closes only NVIDIA's driver.
    if (command.who != kGpuOperator || standing.vendor == Vendor::kNvidia)
      ApplyAgain(uuid, standing, std::nullopt);
  }
}

void SettingsReconciler::ApplyAgain(const std::string& uuid, Standing& standing,
                                    std::optional<Action> except) {
  for (const Action action : kAll<Action>) {
    if (action == except) continue;
    standing.settings.erase(action);
    overrides_.Erase(uuid, action);
  }
}

void SettingsReconciler::StoreLoans() {
  disk_.Supersede([path = loans_file_, text = LoansText(loans_)] {
    if (const Result<> written = ReplaceFile(path, text, 0644); !written)
      Log(LogLevel::kWarning, OneLine(written.error()));
  });
}

}  // namespace gpuward::agent
