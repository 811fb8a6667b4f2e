#include "agent/usage/accounting.h"

#include <utility>

#include "model/energy_shares.h"

namespace gpuward::agent {
namespace {

Slicer Resumed(const std::optional<LastRounds>& stored, const std::string& boot_id) {
  return stored && stored->boot_id == boot_id ? Slicer(stored->gpus) : Slicer();
}

std::vector<DeviceSlice> DividedSlices(Slicer& slicer, const Node& node) {
  std::vector<DeviceSlice> slices = slicer.Take(node);
  for (DeviceSlice& device : slices) DivideEnergy(device);
  return slices;
}

}  // namespace

Accounting::Accounting(JobBook jobs, const StoredRounds& stored, std::string boot_id)
    : boot_id_(std::move(boot_id)),
      jobs_(std::move(jobs)),
      slicer_(Resumed(stored.history, boot_id_)),
      resumed_jobs_slicer_(Resumed(stored.jobs, boot_id_)) {}

void Accounting::Take(Node& node, std::span<const Event> events) {
  const std::vector<DeviceSlice> slices = DividedSlices(slicer_, node);
  history_.Take(node, slices);
  counters_.Take(node, slices);
  if (resumed_jobs_slicer_) {
    jobs_.Take(node, DividedSlices(*resumed_jobs_slicer_, node), events);
    if (resumed_jobs_slicer_->IsInStepWith(slicer_)) resumed_jobs_slicer_.reset();
  } else {
    jobs_.Take(node, slices, events);
  }
  jobs_.NoteGaps(node, JobsSlicer().OpenGaps(node));
}

}  // namespace gpuward::agent
