#include "agent/jobs/accounting.h"

#include <utility>

#include "usage/energy_shares.h"

namespace gpuward::agent {
namespace {

IntervalBuilder Resumed(const std::optional<LastRounds>& stored, const std::string& boot_id) {
  return stored && stored->boot_id == boot_id ? IntervalBuilder(stored->gpus) : IntervalBuilder();
}

std::vector<DeviceInterval> MeasureIntervals(IntervalBuilder& builder, const Node& node) {
  std::vector<DeviceInterval> intervals = builder.BuildIntervals(node);
  for (DeviceInterval& device : intervals) DivideEnergy(device);
  return intervals;
}

}  // namespace

UsageAccounting::UsageAccounting(JobTracker jobs, const StoredRounds& stored, std::string boot_id)
    : boot_id_(std::move(boot_id)),
      jobs_(std::move(jobs)),
      unheld_(stored.capacity),
      interval_builder_(Resumed(stored.history, boot_id_)),
      resumed_jobs_builder_(Resumed(stored.jobs, boot_id_)) {}

std::vector<DeviceInterval> UsageAccounting::Annotate(Node& node) {
  std::vector<DeviceInterval> intervals = MeasureIntervals(interval_builder_, node);
  history_.Annotate(node, intervals);
  counters_.Update(node, intervals);
  return intervals;
}

void UsageAccounting::AddToTotals(const Node& node, std::span<const DeviceInterval> intervals,
                                  std::span<const Event> events) {
  summaries_.Add(intervals, history_.Era());
  std::vector<DeviceInterval> resumed;
  if (resumed_jobs_builder_) {
    intervals = resumed = MeasureIntervals(*resumed_jobs_builder_, node);
    if (resumed_jobs_builder_->IsInStepWith(interval_builder_)) resumed_jobs_builder_.reset();
  }
  jobs_.ChargeJobs(node, intervals, events);
  for (const Job& job : jobs_.TakeJustEnded()) unheld_.BookEndOf(job, node);
  unheld_.Book(node, intervals, jobs_.Running(), boot_id_);
  jobs_.NoteGaps(node, JobsBuilder().OpenGaps(node));
}

}  // namespace gpuward::agent
