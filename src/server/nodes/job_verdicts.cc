#include "server/nodes/job_verdicts.h"

#include <algorithm>
#include <ranges>

#include "usage/diagnosis/rules.h"

namespace gpuward::server {
namespace {

/// One node's part of a job, in that node's entry.
struct ReportedPart {
  const NodeEntry* node;
  const JobActivity* activity;
  bool is_connected;
};

/// Nothing is known any more about the GPUs of a node that is not connected.
JobActivity ActivityOf(const ReportedPart& part) {
  JobActivity activity = *part.activity;
  for (GpuActivity& gpu : activity.gpus) {
    gpu.gpu.node = part.node->name;
    if (!part.is_connected) gpu = {gpu.gpu, WorkState::kUnknown, GpuStall{activity.time}};
  }
  if (!part.is_connected) activity.host_progress_at = {};
  return activity;
}

std::vector<Diagnosis> JudgeJob(std::span<const ReportedPart> parts) {
  std::vector<JobActivity> activities;
  activities.reserve(parts.size());
  for (const ReportedPart& part : parts) activities.push_back(ActivityOf(part));
  std::vector<Diagnosis> diagnoses = CompareGpus(activities);
  for (Diagnosis& diagnosis : diagnoses) diagnosis.is_across_nodes = true;
  return diagnoses;
}

}  // namespace

std::map<std::string, std::vector<JobVerdict>> JudgeJobs(
    std::span<const std::shared_ptr<const NodeEntry>> nodes, const ReplicaLiveness& liveness) {
  std::map<std::string_view, std::vector<ReportedPart>> by_group;
  for (const std::shared_ptr<const NodeEntry>& node : nodes) {
    const NodeStatus& status = node->status;
    const bool is_connected = status.connected && liveness.alive.contains(status.replica);
    for (const JobActivity& activity : status.summary.jobs) {
      if (!activity.group.empty() && !node->spec.removed)
        by_group[activity.group].push_back({node.get(), &activity, is_connected});
    }
  }
  std::map<std::string, std::vector<JobVerdict>> verdicts;
  for (const std::vector<ReportedPart>& parts : by_group | std::views::values) {
    if (parts.size() < 2) continue;
    const std::vector<Diagnosis> diagnoses = JudgeJob(parts);
    for (const ReportedPart& part : parts)
      verdicts[part.node->name].push_back({part.activity->serial, diagnoses});
  }
  return verdicts;
}

JobVerdictFeed::JobVerdictFeed(net::EventLoop& loop, NodeRegistry& registry,
                               NodeConnections& connections, std::chrono::nanoseconds period)
    : registry_(registry),
      connections_(connections),
      period_(period),
      background_(loop),
      timer_(loop, [this] { Judge(); }) {
  timer_.After(period_);
}

net::Coroutine JobVerdictFeed::Judge() {
  const auto nodes = std::make_shared<std::vector<std::shared_ptr<const NodeEntry>>>();
  for (const auto& entry : registry_.All() | std::views::values) {
    if (!entry->status.summary.jobs.empty()) nodes->push_back(entry);
  }
  const auto verdicts = co_await background_.Run(
      [nodes, liveness = registry_.Replicas()] { return JudgeJobs(*nodes, liveness); });
  connections_.TellJobVerdicts(verdicts);
  timer_.After(period_);
}

}  // namespace gpuward::server
