#include "kube/volcano/vgpu_planner.h"

#include <algorithm>

#include "base/time/clock.h"
#include "kube/vendors/vendor_support.h"
#include "kube/volcano/takeover.h"

namespace gpuward::kube::volcano {
namespace {

constexpr std::chrono::seconds kReadInterval{10};

bool IsVgpu(const ResourceAssignment& assignment) {
  return assignment.IsAssigned() && assignment.resource == kVolcanoResource;
}

}  // namespace

void VgpuPlanner::CheckTakeover(std::span<ResourceAssignment> assignments,
                                const config::VolcanoPolicy& policy, const ReofferGuard& guard,
                                bool has_other_plugin, NodePlan& plan) {
  if (has_other_plugin) {
    has_seen_other_plugin_ = true;
    has_taken_over_ = false;
    read_due_ = {};
    return;
  }
  // Once gpuward has offered vGPUs, it has written the annotation itself, so a new factor is
  // intended.
  if (!has_seen_other_plugin_ && guard.HasOfferedVgpus()) has_taken_over_ = true;
  std::vector<const Gpu*> gpus;
  for (const ResourceAssignment& assignment : assignments) {
    if (IsVgpu(assignment)) gpus.push_back(assignment.device.gpu);
  }
  if (has_taken_over_ || gpus.empty()) return;

  if (SinceBoot() >= read_due_) {
    node_object_ = cluster_->ReadNode();
    read_due_ = SinceBoot() + kReadInterval;
  }
  const Result<> checked = node_object_
                               ? CheckMemoryFactor(*node_object_, gpus, policy)
                               : Fail("the node cannot be read to check its memory factor: " +
                                      MessageWithHint(node_object_.error()));
  has_taken_over_ = checked.has_value();
  if (checked) return;
  plan.warnings.push_back("no vGPU is offered: " + MessageWithHint(checked.error()));
  for (ResourceAssignment& assignment : assignments) {
    if (IsVgpu(assignment)) assignment.why_not_offered = checked.error().message;
  }
}

void VgpuPlanner::Finish(const Node& node, const OfferRules& rules, const PodListing& listing,
                         const std::string& ids_file, NodePlan& plan) {
  if (!has_taken_over_) return;  // The annotation and the resources are still another plugin's.
  // If no GPU is left to offer, an empty annotation makes the scheduler forget the GPUs.
  if (!plan.vgpu_register) plan.vgpu_register = "";
  const auto is_offerable = [&](const Gpu& gpu) {
    return SupportFor(gpu.vendor).has_volcano_vgpus && rules.ExclusionOf({&gpu}).empty();
  };
  // Excluding all the GPUs that Volcano can share is the way to hand the resources back to
  // Volcano's plugin.
  const auto gpu = std::ranges::find_if(node.gpus, is_offerable);
  if (!rules.policy.offer || gpu == node.gpus.end()) return;

  if (!listed_ids_ || listed_ids_->Path() != ids_file) listed_ids_.emplace(ids_file);
  const bool has_ids = listed_ids_->Extend(plan.offer, listing.id_ranges, MayHavePods(listing));
  if (const Result<> stored = listed_ids_->Store(); !stored)
    plan.warnings.push_back(
        "cannot store the IDs that vGPU pods hold, so a restart will forget them: " +
        MessageWithHint(stored.error()));
  // The scheduler places pods by allocatable alone on a node whose annotation lists no GPU.
  if (has_ids && plan.vgpu_register->empty())
    plan.vgpu_register =
        EncodeRegister(std::array{RegisteredGpu{gpu->identity.uuid, 0, 0, gpu->identity.name}});
}

bool VgpuPlanner::MayHavePods(const PodListing& listing) const {
  const WatchCache<VgpuPod>::View view = cluster_->Pods().Snapshot();
  return listing.complete_at.count() == 0 || view.version == 0 ||
         std::ranges::any_of(view.entries, [](const auto& entry) { return !entry.item->rejected; });
}

}  // namespace gpuward::kube::volcano
