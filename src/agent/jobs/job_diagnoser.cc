#include "agent/jobs/job_diagnoser.h"

#include <algorithm>
#include <ranges>

#include "base/text/unicode.h"
#include "usage/diagnosis/episodes.h"

namespace gpuward::agent {
namespace {

/// Returns the first of the diagnosis's GPUs that the job has on this node, or null.
const JobGpu* FirstOwnGpu(const Job& job, const Diagnosis& diagnosis) {
  const auto found = std::ranges::find_if(diagnosis.gpus, [&](const JobGpu& gpu) {
    return std::ranges::count(job.summary.accounts, gpu.uuid, &UsageAccount::gpu_uuid) > 0;
  });
  return found == diagnosis.gpus.end() ? nullptr : &*found;
}

Event EventOf(const Job& job, const Diagnosis& diagnosis, EventKind kind) {
  // The ID of a manual job is its user's own text, which only that user may get to see.
  const bool is_manual = job.kind == JobKind::kManual;
  const std::string name =
      is_manual ? "a manual job" : (job.kind == JobKind::kPod ? "pod " : "job ") + job.id;
  const bool is_stuck = diagnosis.code == DiagnosisCode::kStuck;
  Event event{
      .kind = kind,
      .reason = {std::string(EnumName(diagnosis.code)), "", "", job.summary.end, Health::kOk},
      .job_id = job.id,
      .job_uid = is_manual ? std::optional(job.uid) : std::nullopt};
  if (kind == EventKind::kJobRaised) {
    event.reason.message = fmt::format("{} {}: {}", name, is_stuck ? "is stuck" : "has a straggler",
                                       diagnosis.evidence);
    event.reason.action = diagnosis.advice;
  } else if (job.state != JobState::kRunning) {
    event.reason.message = name + " has ended";
  } else {
    event.reason.message =
        fmt::format("{} no longer {}", name, is_stuck ? "looks stuck" : "shows a straggler");
  }
  if (const JobGpu* gpu = FirstOwnGpu(job, diagnosis)) event.uuid = gpu->uuid;
  return event;
}

}  // namespace

std::string GroupOf(const Job& job) {
  const JobLabels& labels = job.labels;
  if (job.kind == JobKind::kManual) return {};
  if (job.kind != JobKind::kPod)
    return fmt::format("{} {} {} {}", EnumName(job.kind), job.id, labels.restart_count,
                       labels.cluster);
  for (const std::string_view kind : {"Deployment/", "ReplicaSet/", "DaemonSet/", "CronJob/"}) {
    if (labels.workload.starts_with(kind)) return {};
  }
  return labels.workload.empty() ? ""
                                 : fmt::format("pod {} {}", labels.pod_namespace, labels.workload);
}

JobDiagnoser::JobDiagnoser(JobTracker& jobs, AnalysisContext& context)
    : jobs_(jobs), context_(context) {
  jobs.SetListener({.on_charge = std::bind_front(&JobDiagnoser::AddRound, this),
                    .on_end = std::bind_front(&JobDiagnoser::Finish, this)});
}

void JobDiagnoser::AddRound(const Job& job, const DeviceInterval& device, const Interval& charged,
                            const Attribution& attribution) {
  DiagnosedJob* diagnosed = FindOrAdd(job);
  if (diagnosed == nullptr) return;
  // A manual job only measures GPUs, so no GPU is assigned to it.
  const DeviceTie tie = diagnosed->is_manual ? DeviceTie::kByProcess : DeviceTie::kAssigned;
  diagnosed->analysis.Get().Add(device, charged, attribution, tie);
}

JobDiagnoser::DiagnosedJob* JobDiagnoser::FindOrAdd(const Job& job) {
  if (const auto found = diagnosed_.find(job.serial); found != diagnosed_.end())
    return &found->second;
  const bool is_manual = job.kind == JobKind::kManual;
  if (is_manual && std::cmp_greater_equal(std::ranges::count(diagnosed_ | std::views::values, true,
                                                             &DiagnosedJob::is_manual),
                                          kMaxManualJobs))
    return nullptr;
  DiagnosedJob added{AnalysisWithHostReadings(context_), is_manual};
  added.analysis.Get().Resume(job.summary);
  return &diagnosed_.emplace(job.serial, std::move(added)).first->second;
}

void JobDiagnoser::Evaluate() {
  for (Job& job : jobs_.Running()) {
    DiagnosedJob* diagnosed = FindOrAdd(job);
    if (diagnosed == nullptr) continue;
    diagnosed->analysis.Get().SetDevices(job.devices);
    diagnosed->analysis.ReadRanks();
    std::vector<std::uint32_t> pids;
    for (const auto& [pid, started_at] : diagnosed->analysis.Get().Processes()) pids.push_back(pid);
    diagnosed->analysis.ReadLoad(job.summary, std::move(pids),
                                 job.has_cgroup || job.kind == JobKind::kPod);
    const std::vector<Diagnosis> before = job.summary.diagnoses.found;
    EvaluateJob(job, diagnosed->analysis.Get());
    NoteChanges(job, before);
  }
}

void JobDiagnoser::EvaluateJob(Job& job, JobAnalysis& analysis) {
  const auto verdict = std::ranges::find(verdicts_, job.serial, &JobVerdict::serial);
  analysis.Evaluate(job.summary,
                    verdict == verdicts_.end() ? std::nullopt : std::optional(verdict->diagnoses));
}

void JobDiagnoser::Finish(Job& job) {
  const std::vector<Diagnosis> before = job.summary.diagnoses.found;
  if (auto diagnosed = diagnosed_.extract(job.serial))
    EvaluateJob(job, diagnosed.mapped().analysis.Get());
  EndEpisodes(job.summary.diagnoses.found);
  NoteChanges(job, before);
}

void JobDiagnoser::NoteChanges(const Job& job, const std::vector<Diagnosis>& before) {
  for (const DiagnosisCode code : kLiveDiagnoses) {
    // Every node of a stuck job records an event. For a straggler, only the node with that GPU
    // does.
    const auto find = [&](std::span<const Diagnosis> diagnoses) {
      const Diagnosis* found = FindOngoing(diagnoses, code);
      return found && (code == DiagnosisCode::kStuck || FirstOwnGpu(job, *found)) ? found : nullptr;
    };
    const Diagnosis* was = find(before);
    const Diagnosis* is = find(job.summary.diagnoses.found);
    if (is && !was) events_.push_back(EventOf(job, *is, EventKind::kJobRaised));
    if (was && !is) events_.push_back(EventOf(job, *was, EventKind::kJobCleared));
  }
}

std::vector<Event> JobDiagnoser::TakeEvents(const Node& node) {
  for (Event& event : events_) {
    const Gpu* gpu = FindGpu(node.gpus, event.uuid);
    event.index = gpu ? gpu->index : std::nullopt;
    event.health = gpu ? gpu->health : HealthOfNodeItself(node);
  }
  return std::exchange(events_, {});
}

std::vector<JobActivity> JobDiagnoser::Activities() const {
  std::vector<JobActivity> activities;
  std::size_t gpus = 0;
  for (const Job& job : jobs_.Running()) {
    const auto diagnosed = diagnosed_.find(job.serial);
    if (diagnosed == diagnosed_.end() || diagnosed->second.is_manual) continue;
    JobActivity activity = diagnosed->second.analysis.Get().Activity(job.summary.end);
    // A workload's pods that have no ranks may each be doing work of their own.
    const auto has_rank = [](const GpuActivity& gpu) { return gpu.gpu.rank.has_value(); };
    if (job.kind != JobKind::kPod || std::ranges::any_of(activity.gpus, has_rank))
      activity.group = TruncateToBytes(GroupOf(job), kMaxJobTextBytes);
    activity.serial = job.serial;
    activity.id = TruncateToBytes(job.id, kMaxJobTextBytes);
    activity.raised = RaisedIn(job.summary.diagnoses.found);
    if (activity.group.empty()) activity.gpus.clear();
    if (activity.group.empty() && activity.raised.empty()) continue;
    gpus += std::max<std::size_t>(activity.gpus.size(), 1);
    if (gpus > JobActivity::kMaxGpusInReport) break;
    activities.push_back(std::move(activity));
  }
  return activities;
}

}  // namespace gpuward::agent
