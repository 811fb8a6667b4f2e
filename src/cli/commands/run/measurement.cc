#include "cli/commands/run/measurement.h"

#include <algorithm>
#include <condition_variable>
#include <mutex>

#include "base/system/file.h"
#include "base/time/clock.h"
#include "host/procfs.h"
#include "usage/faults.h"
#include "wire/snapshot/codec.h"

namespace gpuward::cli {
namespace {

using namespace std::chrono_literals;

constexpr auto kPause = 50ms;  // Half of the shortest round.
constexpr auto kRenewal = 1s;
constexpr auto kTimeToAnswer = 3s;  // A stopped agent must not hold up the command's caller.
constexpr std::size_t kMaxEvents = 10'000;
constexpr std::size_t kMaxFatalEventsBeyond = 100;

}  // namespace

Result<Measurement> Measurement::Begin(Selection selection) {
  selection.Agent().SetPatience(kTimeToAnswer);
  Node node = TRY(selection.Read());
  Measurement measurement(std::move(selection));
  measurement.node_ = std::move(node);
  Result<Node> first = measurement.node_;
  if (!measurement.AgentIsSilent()) first = TRY(measurement.selection_.Agent().ReadAfresh());
  measurement.began_at_ = SinceBoot();
  measurement.began_ = std::chrono::system_clock::now();
  measurement.Take(std::move(first));
  return measurement;
}

void Measurement::Follow(const std::stop_token& stop) {
  NodeSource& agent = selection_.Agent();
  std::mutex mutex;
  std::unique_lock lock(mutex);
  std::condition_variable_any sleep;
  FileStamp stamp;
  for (auto renewed_at = SinceBoot(); !stop.stop_requested();
       sleep.wait_for(lock, stop, kPause, [] { return false; })) {
    tree_.Poll();
    const bool renew = SinceBoot() - renewed_at > kRenewal;
    const FileStamp latest = StampOf(agent.Directory() + wire::kPublicFile);
    if (std::exchange(stamp, latest) != latest || renew) Take(agent.Read());
    if (!renew) continue;
    if (!AgentIsSilent() && agent.Tell(api::kAttendRoute, {})) TakeEvents();
    renewed_at = SinceBoot();
  }
}

Measurement::MeasuredRun Measurement::Finish(std::chrono::nanoseconds ended_at) {
  ended_at_ = ended_at;
  Take(selection_.Agent().Read());
  if (!AgentIsSilent()) Take(selection_.Agent().ReadAfresh());
  has_all_events_ = false;
  if (!AgentIsSilent()) TakeEvents();

  const std::string obstacle = used_.empty() || lacks_energy_counts_ ? Obstacle() : "";
  MeasuredRun outcome{node_, obstacle.empty() ? own_ : whole_, ""};
  UsageSummary& summary = outcome.summary;
  summary.start = began_;
  summary.end = WallTimeOf(node_, ended_at);
  summary.seconds = Seconds(ended_at - began_at_);
  if (obstacle.empty()) {
    std::erase_if(summary.accounts, [&](const UsageAccount& account) {
      return !used_.contains(account.partition_uuid.empty() ? account.gpu_uuid
                                                            : account.partition_uuid);
    });
  } else {
    outcome.note = "These figures are of the whole GPU, whoever used it, because " + obstacle + ".";
  }
  if (summary.accounts.empty()) {
    const bool all =
        std::ranges::count(selection_.Selectors(), Selector::By::kAll, &Selector::by) > 0;
    outcome.note = node_.gpus.empty() ? "There is no GPU here."
                                      : fmt::format("No process of the command was seen on {}.",
                                                    all ? "a GPU" : "the GPUs that --gpu names");
  }
  if (const std::string silent = SilentAtEnd(summary); !silent.empty()) {
    const std::string note =
        silent + " was not reporting when the command ended, so figures and faults may be missing.";
    outcome.note =
        summary.accounts.empty() || outcome.note.empty() ? note : outcome.note + " " + note;
  }
  const Attribution attribution{
      [&](const Process& p) { return !obstacle.empty() || culprits_.contains(p.pid) ? 1 : 0; }};
  for (const Event& event : events_) ChargeFault(summary, event, attribution);
  summary.faults_unknown = !has_all_events_;
  AddGaps(summary);
  outcome.series = trace_.SeriesOf(summary);
  return outcome;
}

void Measurement::Take(Result<Node> read) {
  if (!read) return;
  node_ = *std::move(read);
  const WallTime from = WallTimeOf(node_, began_at_);
  const WallTime to = ended_at_ ? WallTimeOf(node_, *ended_at_) : WallTime::max();
  for (const DeviceInterval& device : interval_builder_.Take(node_)) {
    const bool wanted = std::ranges::any_of(selection_.Selectors(), [&](const Selector& selector) {
      return Matches(selector, *device.gpu) ||
             (device.partition && MatchesUuid(selector, device.partition->uuid));
    });
    if (device.interval.end <= from || device.interval.start >= to) continue;
    const Interval part = device.Part(from, to).interval;
    if (device.gap) AddGap(gaps_[device.gpu->identity.uuid], {part.start, part.end, *device.gap});
    if (!wanted) continue;
    OpenAccount(whole_, device).usage.Add(part);
    if (!device.gap) trace_.Add(device.Uuid(), part);
    if (!device.IsPartitioned()) ChargeOwn(device, from, to);
  }
}

void Measurement::ChargeOwn(DeviceInterval device, WallTime from, WallTime to) {
  const Attribution attribution = OwnStake();
  energy_.Fill(device, attribution, node_.agent.pid);
  if (!device.shares.empty()) used_.insert(device.Uuid());
  saw_unlisted_ = saw_unlisted_ || !device.CurrentReadings()[Metric::kRunningProcesses];
  for (const DeviceInterval::Period& period : device.periods) {
    for (const Process& process : period.processes) {
      if (attribution.in(process) > 0) used_.insert(device.Uuid());
      saw_stranger_ = saw_stranger_ || process.name.empty();
      lacks_energy_counts_ =
          lacks_energy_counts_ || (!device.gap && device.gpu->process_energy.empty());
    }
  }
  DeviceInterval part = device.Part(from, to);
  // The command's processes used their energy while it ran, even if the slice reaches past that.
  part.interval.totals.Scale(Total::kEnergy, device.interval.Seconds() / part.interval.Seconds());
  Charge(own_, part, attribution, FractionOfEnergy(part, attribution));
}

void Measurement::AddGaps(UsageSummary& summary) {
  for (const auto& [uuid, gap] : interval_builder_.OpenGaps(node_))
    AddGap(gaps_[uuid], {std::max(gap.start, summary.start), summary.end, gap.cause});
  for (const UsageAccount& account : summary.accounts) {
    for (const Gap& gap : gaps_[account.gpu_uuid].gaps) AddGap(summary, gap);
  }
}

void Measurement::TakeEvents() {
  for (;;) {  // An answer holds only a page of them.
    api::Parameters parameters{{"after", std::to_string(last_event_)}};
    if (last_event_ == 0) parameters.emplace_back("since", FormatTime(began_));
    const auto records = selection_.Agent().Ask(api::kEventsRoute, parameters);
    has_all_events_ = records && events_.size() < kMaxEvents;
    if (!records || records->events.empty()) return;
    for (const Event& event : records->events) {
      last_event_ = event.id;
      // No number of an application's faults may hide the one that broke the GPU.
      const bool fatal = event.reason.severity > Health::kWarning;
      if (events_.size() >= kMaxEvents + (fatal ? kMaxFatalEventsBeyond : 0)) continue;
      events_.push_back(event);
      if (event.process && OwnStake().in(*event.process) > 0) culprits_.insert(event.process->pid);
    }
  }
}

bool Measurement::AgentIsSilent() const { return IsStale(node_, SinceBoot(), BootId()); }

std::string Measurement::SilentAtEnd(const UsageSummary& summary) const {
  if (AgentIsSilent()) return "The agent";
  for (const Gpu& gpu : node_.gpus) {
    if (gpu.sample.read_at < ended_at_ &&
        std::ranges::count(summary.accounts, gpu.identity.uuid, &UsageAccount::gpu_uuid) > 0) {
      return DisplayName(gpu);
    }
  }
  return {};
}

Attribution Measurement::OwnStake() {
  const bool same_pids = node_.agent.pid_namespace == OwnPidNamespace();
  return {
      .in = [this, same_pids](
                const Process& process) { return same_pids && tree_.Contains(process) ? 1 : 0; },
      .always_by_process = true};
}

std::string Measurement::Obstacle() const {
  if (node_.processes_shown == Visibility::kNone)
    return "only the agent's public snapshot can be read here, which has no processes";
  if (node_.agent.pid_namespace != OwnPidNamespace())
    return "this container's PIDs are not the agent's";
  if (lacks_energy_counts_) return "the running agent is of an older release; restart it";
  if (saw_unlisted_) return "the GPU's processes cannot be listed";
  if (saw_stranger_ || OwnPidNamespace() != kHostPidNamespace) {
    return "none of the command's PIDs was seen on a GPU, and a container may be hiding them";
  }
  return {};
}

}  // namespace gpuward::cli
