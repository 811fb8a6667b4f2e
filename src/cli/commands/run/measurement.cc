#include "cli/commands/run/measurement.h"

#include <algorithm>
#include <condition_variable>
#include <mutex>

#include "base/system/file.h"
#include "base/time/clock.h"
#include "host/procfs.h"
#include "usage/diagnosis/episodes.h"
#include "usage/faults.h"
#include "wire/snapshot/codec.h"

namespace gpuward::cli {
namespace {

using namespace std::chrono_literals;

constexpr auto kPollInterval = 50ms;  // This is half of the shortest interval between rounds.
constexpr auto kRenewalInterval = 1s;
constexpr auto kAgentTimeout = 3s;  // A stopped agent must not hold up the command's caller.
constexpr std::size_t kMaxEvents = 10'000;
constexpr std::size_t kMaxExtraFatalEvents = 100;

TimeScales ScalesOf(const Node& node) {
  return node.agent.diagnose_after > 0s ? TimeScales{node.agent.diagnose_after} : TimeScales();
}

}  // namespace

void Measurement::Scope::Add(const DeviceInterval& device, const Attribution& attribution,
                             const Interval& charged, DeviceTie tie) {
  OpenAccount(summary, device).timeline.Add(Seconds(charged.start - summary.start), charged);
  analysis.Add(device, charged, attribution, tie);
}

Measurement::Measurement(GpuSelection selection, Node node, std::vector<std::string> held)
    : selection_(std::move(selection)),
      held_(std::move(held)),
      node_(std::move(node)),
      by_command_{JobAnalysis(ScalesOf(node_))},
      by_device_{JobAnalysis(ScalesOf(node_))} {}

Result<Measurement> Measurement::Begin(GpuSelection selection, std::vector<std::string> held) {
  selection.Agent().SetTimeout(kAgentTimeout);
  Node node = TRY(selection.Read());
  Measurement measurement(std::move(selection), std::move(node), std::move(held));
  Result<Node> first = measurement.node_;
  if (!measurement.AgentIsStale()) first = TRY(measurement.selection_.Agent().ReadNewRound());
  measurement.began_at_ = SinceBoot();
  measurement.began_ = std::chrono::system_clock::now();
  measurement.by_command_.summary.start = measurement.by_device_.summary.start = measurement.began_;
  measurement.AddSnapshot(std::move(first));
  return measurement;
}

void Measurement::Follow(pid_t command, const std::stop_token& stop) {
  LocalAgent& agent = selection_.Agent();
  std::mutex mutex;
  std::unique_lock lock(mutex);
  std::condition_variable_any sleep;
  FileStamp stamp;
  auto diagnosed_at = SinceBoot();
  for (auto renewed_at = SinceBoot(); !stop.stop_requested();
       sleep.wait_for(lock, stop, kPollInterval, [] { return false; })) {
    tree_.Poll();
    const bool renew = SinceBoot() - renewed_at > kRenewalInterval;
    const FileStamp latest = ReadFileStamp(agent.Directory() + wire::kPublicFile);
    if (std::exchange(stamp, latest) != latest || renew) AddSnapshot(agent.Read());
    if (SinceBoot() - diagnosed_at >= by_command_.analysis.Scales().Evaluation()) {
      diagnosed_at = SinceBoot();
      Diagnose(command);
    }
    if (!renew) continue;
    if (!AgentIsStale() && agent.Post(api::kFastSamplingRoute, {})) FetchEvents();
    renewed_at = SinceBoot();
  }
}

Measurement::MeasuredRun Measurement::Finish(std::chrono::nanoseconds ended_at) {
  ended_at_ = ended_at;
  AddSnapshot(selection_.Agent().Read());
  if (!AgentIsStale()) AddSnapshot(selection_.Agent().ReadNewRound());
  has_all_events_ = false;
  if (!AgentIsStale()) FetchEvents();

  const std::string why_whole_gpu = used_devices_.empty() ? WhyNotPerProcess() : "";
  Scope& scope = why_whole_gpu.empty() ? by_command_ : by_device_;
  MeasuredRun run{node_, scope.summary, ""};
  UsageSummary& summary = run.summary;
  summary.end = WallTimeOf(node_, ended_at);
  summary.seconds = Seconds(ended_at - began_at_);
  if (why_whole_gpu.empty()) {
    std::erase_if(summary.accounts, [&](const UsageAccount& account) {
      const std::string& uuid =
          account.partition_uuid.empty() ? account.gpu_uuid : account.partition_uuid;
      return !used_devices_.contains(uuid) && std::ranges::count(held_, uuid) == 0;
    });
  } else {
    run.note = "These figures cover the whole GPU, whoever used it, because " + why_whole_gpu + ".";
  }
  if (summary.accounts.empty()) {
    const bool all =
        std::ranges::count(selection_.Selectors(), Selector::By::kAll, &Selector::by) > 0;
    run.note = node_.gpus.empty() ? "There is no GPU here."
                                  : fmt::format("No process of the command was seen on {}.",
                                                all ? "a GPU" : "the GPUs that --gpu names");
  }
  if (const std::string silent = NotReportingAtEnd(summary); !silent.empty()) {
    const std::string note =
        silent + " was not reporting when the command ended, so figures and faults may be missing.";
    run.note = summary.accounts.empty() || run.note.empty() ? note : run.note + " " + note;
  }
  const Attribution attribution{[&](const Process& p) {
    return !why_whole_gpu.empty() || faulting_pids_.contains(p.pid) ? 1 : 0;
  }};
  for (const Event& event : events_) ChargeFault(summary, event, attribution);
  summary.faults_unknown = !has_all_events_;
  AddGaps(summary);
  scope.analysis.Evaluate(summary);
  EndEpisodes(summary.diagnoses.found);
  run.series = series_.SeriesOf(summary);
  return run;
}

void Measurement::AddSnapshot(Result<Node> read) {
  if (!read) return;
  node_ = *std::move(read);
  const WallTime from = WallTimeOf(node_, began_at_);
  const WallTime to = ended_at_ ? WallTimeOf(node_, *ended_at_) : WallTime::max();
  const Attribution everybody{[](const Process&) { return 1; }};
  for (const DeviceInterval& device : interval_builder_.BuildIntervals(node_)) {
    const bool wanted = std::ranges::any_of(selection_.Selectors(), [&](const Selector& selector) {
      return Matches(selector, *device.gpu) ||
             (device.partition && MatchesUuid(selector, device.partition->uuid));
    });
    if (device.interval.end <= from || device.interval.start >= to) continue;
    const DeviceInterval within = device.Part(from, to);
    const Interval& part = within.interval;
    if (device.gap) AddGap(gaps_[device.gpu->identity.uuid], {part.start, part.end, *device.gap});
    if (!wanted) continue;
    OpenAccount(by_device_.summary, device).usage.Add(part);
    by_device_.Add(within, everybody, part, TieTo(device, DeviceTie::kWholeDevice));
    if (!device.gap) series_.Add(device.Uuid(), part);
    if (!device.IsPartitioned()) ChargeCommand(device, from, to);
  }
}

void Measurement::ChargeCommand(DeviceInterval device, WallTime from, WallTime to) {
  const Attribution attribution = CommandAttribution();
  energy_.AddShares(device, attribution, node_.agent.pid);
  if (!device.shares.empty()) used_devices_.insert(device.Uuid());
  saw_unlistable_device_ =
      saw_unlistable_device_ || !device.CurrentReadings()[Metric::kRunningProcesses];
  for (const DeviceInterval::Period& period : device.periods) {
    for (const Process& process : period.processes) {
      if (attribution.share_of(process) > 0) used_devices_.insert(device.Uuid());
      saw_unnamed_process_ = saw_unnamed_process_ || process.name.empty();
    }
  }
  DeviceInterval part = device.Part(from, to);
  // The command's processes used all their energy while it ran, even if the interval is longer.
  part.interval.totals.Scale(UsageTotal::kEnergy,
                             device.interval.Seconds() / part.interval.Seconds());
  const Interval charged = Charge(OpenAccount(by_command_.summary, part), part, attribution,
                                  FractionOfEnergy(part, attribution));
  by_command_.Add(part, attribution, charged, TieTo(device, DeviceTie::kByProcess));
}

DeviceTie Measurement::TieTo(DeviceRef device, DeviceTie otherwise) const {
  return std::ranges::count(held_, device.Uuid()) > 0 ? DeviceTie::kAssigned : otherwise;
}

void Measurement::Diagnose(pid_t command) {
  parents_.Update();
  const std::optional<ProcessLoad> load =
      load_.Read({static_cast<std::uint32_t>(command)}, parents_, false, SinceBoot());
  by_command_.analysis.SetRanks(ranks_.RanksOf(by_command_.analysis.Processes()));
  for (Scope* scope : {&by_command_, &by_device_}) {
    UsageSummary& summary = scope->summary;
    summary.seconds = Seconds(SinceBoot() - began_at_);
    summary.end = WallTimeOf(node_, SinceBoot());
    if (load) scope->analysis.AddLoad(summary, *load, summary.end);
    scope->analysis.Evaluate(summary);
  }
}

void Measurement::AddGaps(UsageSummary& summary) {
  for (const auto& [uuid, gap] : interval_builder_.OpenGaps(node_))
    AddGap(gaps_[uuid], {std::max(gap.start, summary.start), summary.end, gap.cause});
  for (const UsageAccount& account : summary.accounts) {
    for (const Gap& gap : gaps_[account.gpu_uuid].gaps) AddGap(summary, gap);
  }
}

void Measurement::FetchEvents() {
  for (;;) {  // Each answer holds only one page of events.
    api::QueryParameters parameters{{"after", std::to_string(last_event_)}};
    if (last_event_ == 0) parameters.emplace_back("since", FormatTime(began_));
    const auto records = selection_.Agent().Get(api::kEventsRoute, parameters);
    has_all_events_ = records && events_.size() < kMaxEvents;
    if (!records || records->events.empty()) return;
    for (const Event& event : records->events) {
      last_event_ = event.id;
      // Fatal events get extra room, so that a flood of application faults cannot hide them.
      const bool fatal = event.reason.severity > Health::kWarning;
      if (events_.size() >= kMaxEvents + (fatal ? kMaxExtraFatalEvents : 0)) continue;
      events_.push_back(event);
      if (event.process && CommandAttribution().share_of(*event.process) > 0)
        faulting_pids_.insert(event.process->pid);
    }
  }
}

bool Measurement::AgentIsStale() const { return IsStale(node_, SinceBoot(), BootId()); }

std::string Measurement::NotReportingAtEnd(const UsageSummary& summary) const {
  if (AgentIsStale()) return "The agent";
  for (const Gpu& gpu : node_.gpus) {
    if (gpu.sample.read_at < ended_at_ &&
        std::ranges::count(summary.accounts, gpu.identity.uuid, &UsageAccount::gpu_uuid) > 0) {
      return DisplayName(gpu);
    }
  }
  return {};
}

Attribution Measurement::CommandAttribution() {
  const bool same_pids = node_.agent.pid_namespace == OwnPidNamespace();
  return {.share_of =
              [this, same_pids](const Process& process) {
                return same_pids && tree_.Contains(process) ? 1 : 0;
              },
          .always_by_process = true};
}

std::string Measurement::WhyNotPerProcess() const {
  if (node_.processes_shown == ProcessVisibility::kNone)
    return "only the agent's public snapshot can be read here, which has no processes";
  if (node_.agent.pid_namespace != OwnPidNamespace())
    return "this container and the agent are in different PID namespaces";
  if (saw_unlistable_device_) return "the GPU's processes cannot be listed";
  if (saw_unnamed_process_ || OwnPidNamespace() != kHostPidNamespace) {
    return "none of the command's PIDs was seen on a GPU, and a container may be hiding them";
  }
  return {};
}

}  // namespace gpuward::cli
