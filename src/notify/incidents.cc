#include "notify/incidents.h"

#include <algorithm>

#include "control/drain_reason.h"
#include "model/event.h"

namespace gpuward::notify {
namespace {

using enum NotificationKind;

// Every GPU of a node may be shared by many jobs, and each fault is stored.
constexpr std::size_t kMaxJobs = 32;
// A new target is not told of repairs that had ended this long before it was added.
constexpr std::chrono::hours kMaxAgeOfRepair{1};

const Incident* FindSubject(std::span<const Incident> incidents, const std::string& subject) {
  const auto found = std::ranges::find(incidents, subject, &Incident::subject);
  return found == incidents.end() ? nullptr : &*found;
}

const GpuSummary* FindUuid(const NodeSummary* summary, const std::string& uuid) {
  if (!summary) return nullptr;
  const auto found = std::ranges::find_if(
      summary->gpus, [&](const GpuSummary& gpu) { return gpu.identity.uuid == uuid; });
  return found == summary->gpus.end() ? nullptr : &*found;
}

void AddJobs(const NodeObservation& node, const GpuSummary& gpu, std::vector<AffectedJob>& jobs) {
  const bool hides_holders = gpu.holders.empty() && gpu.health >= Health::kUnresponsive;
  const GpuSummary* earlier =
      hides_holders ? FindUuid(node.earlier.get(), gpu.identity.uuid) : nullptr;
  for (const GpuHolder& holder : (earlier ? *earlier : gpu).holders) {
    if (holder.kind == OwnerKind::kDiag) continue;
    AffectedJob job{std::string(holder.kind ? EnumName(*holder.kind) : ""), holder.id,
                    holder.pod_namespace, holder.user, holder.account};
    if (jobs.size() < kMaxJobs && std::ranges::count(jobs, job) == 0)
      jobs.push_back(std::move(job));
  }
}

Incident NodeFault(const NodeObservation& node, Incident fault) {
  for (const GpuSummary& gpu : node.summary->gpus) AddJobs(node, gpu, fault.jobs);
  return fault;
}

Incident GpuFault(const NodeObservation& node, const GpuSummary& gpu) {
  Incident fault{.kind = gpu.health == Health::kLost ? kGpuLost : kGpuFailed,
                 .subject = gpu.identity.uuid,
                 .gpu = gpu.index,
                 .uuid = gpu.identity.uuid,
                 .code = gpu.code,
                 .message = gpu.reason,
                 .action = gpu.action};
  if (gpu.health == Health::kWarning) fault.kind = kWarning;
  if (const GpuSummary* earlier = FindUuid(node.earlier.get(), fault.uuid); earlier && !fault.gpu)
    fault.gpu = earlier->index;
  if (fault.action.empty()) fault.action = "run `gpuward health` on the node for what to do";
  if (std::ranges::any_of(node.summary->repairs, [&](const Repair& repair) {
        return repair.uuid == fault.uuid && !repair.HasEnded();
      }))
    fault.action =
        "wait for the outcome of the repair that has started; `gpuward repair list` shows its step";
  AddJobs(node, gpu, fault.jobs);
  return fault;
}

/// A repair keeps a GPU out of service, and a reset or a `detach` makes a GPU look broken. None of
/// that is news.
std::optional<Incident> FaultOfGpu(const NodeObservation& node, const GpuSummary& gpu,
                                   const Incident* notified) {
  const std::vector<Repair>& repairs = node.summary->repairs;
  const auto repair = std::ranges::find_if(repairs, [&](const Repair& each) {
    return each.uuid == gpu.identity.uuid && each.IsUnderWay();
  });
  const bool in_repair = repair != repairs.end();
  const bool is_withdrawn = gpu.code == kInRepairCode || gpu.code == kDetachedCode;
  if (!in_repair && !is_withdrawn)
    return gpu.health == Health::kOk ? std::nullopt : std::optional(GpuFault(node, gpu));
  if (notified && notified->kind != kWarning) return *notified;
  if (in_repair && !is_withdrawn && gpu.health >= Health::kFailed &&
      repair->step < RepairStep::kResetting)
    return GpuFault(node, gpu);
  if (!in_repair || !repair->automatic || repair->cause.empty())
    return notified ? std::optional(*notified) : std::nullopt;
  // The repair began so soon after the fault that no report showed the fault by itself.
  Incident fault = GpuFault(node, gpu);
  fault.kind = kGpuFailed;
  fault.code.clear();
  fault.message = repair->cause;
  return fault;
}

std::vector<Incident> FaultsOfNodeThatIsUp(const NodeObservation& node,
                                           std::span<const Incident> notified) {
  const NodeSummary& summary = *node.summary;
  std::vector<Incident> faults;
  for (const HealthReason& finding : summary.findings) {
    std::string subject = "finding " + finding.code;
    if (finding.severity == Health::kOk || FindSubject(faults, subject)) continue;
    faults.push_back(
        NodeFault(node, {.kind = finding.severity == Health::kWarning ? kWarning : kNodeFailed,
                         .subject = std::move(subject),
                         .code = finding.code,
                         .message = finding.message,
                         .action = finding.action}));
  }
  for (const GpuSummary& gpu : summary.gpus) {
    if (auto fault = FaultOfGpu(node, gpu, FindSubject(notified, gpu.identity.uuid)))
      faults.push_back(*std::move(fault));
  }
  if (node.declared_gpus > std::ssize(summary.gpus)) {
    faults.push_back({.kind = kGpuLost,
                      .subject = "declared GPUs",
                      .code = "fewer_than_declared",
                      .message = fmt::format("{} GPUs are declared, but the node has reported {}",
                                             node.declared_gpus, summary.gpus.size()),
                      .action = "run `gpuward doctor` on the node, or correct the declaration"});
  }
  return faults;
}

/// Nothing new is known about the GPUs of a node that is down, so their faults stay as they are.
std::vector<Incident> FaultsOfNodeThatIsDown(const NodeObservation& node,
                                             std::vector<Incident> faults) {
  Incident down{.kind = kNodeDown,
                .subject = "connection",
                .code = "node_down",
                .message = node.down_reason,
                .action =
                    "check that the node is on and that its agent runs, and then run "
                    "`gpuward doctor` there"};
  if (!FindSubject(faults, down.subject)) faults.push_back(NodeFault(node, std::move(down)));
  return faults;
}

Incident Ended(Incident fault, IncidentState state, WallTime now) {
  fault.state = state;
  fault.time = now;
  return fault;
}

std::vector<Incident> CloseFaults(NotifiedState& notified, WallTime now) {
  std::vector<Incident> closed;
  if (notified.muted) return closed;
  for (const Incident& fault : notified.faults)
    closed.push_back(Ended(fault, IncidentState::kClosed, now));
  notified.muted = !closed.empty();
  return closed;
}

/// `next` is the fault that the same subject has now, if it has one.
bool HasRecovered(const NodeObservation& node, const Incident& fault, const Incident* next) {
  if (next) return next->kind == kWarning;
  return fault.uuid.empty() || FindUuid(node.summary.get(), fault.uuid) != nullptr;
}

Incident Raised(Incident incident, const NodeObservation& node, WallTime now) {
  incident.node = node.name;
  incident.simulated = node.summary->simulated;
  incident.since = incident.time = now;
  return incident;
}

std::vector<Incident> UpdateFaults(const NodeObservation& node, NotifiedState& notified,
                                   WallTime now) {
  std::vector<Incident> current = node.presence == Presence::kDown
                                      ? FaultsOfNodeThatIsDown(node, notified.faults)
                                      : FaultsOfNodeThatIsUp(node, notified.faults);
  std::vector<Incident> news;
  for (const Incident& fault : notified.faults) {
    const Incident* next = FindSubject(current, fault.subject);
    if (next && next->kind == fault.kind) continue;
    const bool recovered = HasRecovered(node, fault, next);
    news.push_back(
        Ended(fault, recovered ? IncidentState::kRecovered : IncidentState::kClosed, now));
  }
  for (Incident& fault : current) {
    const Incident* before = FindSubject(notified.faults, fault.subject);
    if (before && before->kind == fault.kind && !notified.muted) {
      fault = *before;
    } else {
      fault = Raised(fault, node, now);
      news.push_back(fault);
    }
  }
  notified.faults = std::move(current);
  notified.muted = false;
  return news;
}

void AddRepairOutcomes(const NodeObservation& node, NotifiedState& notified, WallTime now,
                       std::vector<Incident>& news) {
  std::vector<std::string> ended;
  for (const Repair& repair : node.summary->repairs) {
    if (!repair.HasEnded()) continue;
    const std::string& subject = ended.emplace_back(repair.id + " " + repair.uuid);
    if (std::ranges::count(notified.repairs, subject) > 0) continue;
    const std::string cause = repair.cause.empty() ? "" : " (the fault was: " + repair.cause + ")";
    news.push_back(Raised({.kind = kRepair,
                           .subject = subject,
                           .gpu = repair.index,
                           .uuid = repair.uuid,
                           .code = std::string(EnumName(repair.step)),
                           .message = repair.message + cause,
                           .action = repair.action},
                          node, now));
    news.back().since = repair.step_since;
  }
  notified.repairs = std::move(ended);
}

}  // namespace

std::vector<Incident> DeriveIncidents(const NodeObservation& node, NotifiedState& notified,
                                      WallTime now) {
  if (node.presence == Presence::kGone) {
    std::vector<Incident> closed = CloseFaults(notified, now);
    notified = {};
    return closed;
  }
  // The scheduler's state is unknown for a moment after each restart and each change of a drain.
  if (const DrainStatus& drain = node.summary->drain;
      drain.state != SchedulerState::kUnknown || drain.scheduler == Scheduler::kNone)
    notified.drained_by_administrator = IsDrainedByAdministrator(drain);
  if (node.drained_by_operator || notified.drained_by_administrator)
    return CloseFaults(notified, now);
  if (node.presence == Presence::kUnknown) return {};
  std::vector<Incident> news = UpdateFaults(node, notified, now);
  AddRepairOutcomes(node, notified, now, news);
  return news;
}

bool Subscribes(const NotificationTarget& target, const Incident& incident) {
  const auto has = [&](NotificationKind kind) { return std::ranges::count(target.on, kind) > 0; };
  if (!has(incident.kind)) return false;
  if (incident.kind == kRepair) return incident.since > target.created - kMaxAgeOfRepair;
  // An alert would go on firing for a while if Alertmanager were not told of its end.
  if (incident.state == IncidentState::kRaised ||
      target.format == NotificationFormat::kAlertmanager)
    return true;
  return incident.state == IncidentState::kRecovered && has(kRecovery);
}

}  // namespace gpuward::notify
