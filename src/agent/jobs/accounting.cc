#include "agent/jobs/accounting.h"

#include <utility>

#include "usage/energy_shares.h"

namespace gpuward::agent {
namespace {

IntervalBuilder Resumed(const std::optional<LastRounds>& stored, const std::string& boot_id) {
  return stored && stored->boot_id == boot_id ? IntervalBuilder(stored->gpus) : IntervalBuilder();
}

std::vector<DeviceInterval> DividedSlices(IntervalBuilder& builder, const Node& node) {
  std::vector<DeviceInterval> intervals = builder.Take(node);
  for (DeviceInterval& device : intervals) DivideEnergy(device);
  return intervals;
}

}  // namespace

Accounting::Accounting(JobTracker jobs, const StoredRounds& stored, std::string boot_id)
    : boot_id_(std::move(boot_id)),
      jobs_(std::move(jobs)),
      interval_builder_(Resumed(stored.history, boot_id_)),
      resumed_jobs_slicer_(Resumed(stored.jobs, boot_id_)) {}

void Accounting::Take(Node& node, std::span<const Event> events) {
  const std::vector<DeviceInterval> intervals = DividedSlices(interval_builder_, node);
  history_.Take(node, intervals);
  counters_.Take(node, intervals);
  if (resumed_jobs_slicer_) {
    jobs_.Take(node, DividedSlices(*resumed_jobs_slicer_, node), events);
    if (resumed_jobs_slicer_->IsInStepWith(interval_builder_)) resumed_jobs_slicer_.reset();
  } else {
    jobs_.Take(node, intervals, events);
  }
  jobs_.NoteGaps(node, JobsSlicer().OpenGaps(node));
}

}  // namespace gpuward::agent
