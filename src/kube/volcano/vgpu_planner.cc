#include "kube/volcano/vgpu_planner.h"

#include <algorithm>

#include "base/time/clock.h"
#include "kube/volcano/takeover.h"

namespace gpuward::kube::volcano {
namespace {

constexpr std::chrono::seconds kTimeBetweenReads{10};

bool IsVgpu(const Allotment& allotment) {
  return allotment.IsMade() && allotment.resource == kVolcanoResource;
}

}  // namespace

void VgpuPlanner::CheckTakeover(std::span<Allotment> allotments,
                                const config::VolcanoPolicy& policy, const Tenure& tenure,
                                bool has_rival, Plan& plan) {
  if (has_rival) {
    has_seen_rival_ = true;
    has_taken_over_ = false;
    read_due_ = {};
    return;
  }
  // Once gpuward has offered vGPUs, the annotation is its own, and a new factor is meant.
  if (!has_seen_rival_ && tenure.HasOfferedVgpus()) has_taken_over_ = true;
  std::vector<const Gpu*> gpus;
  for (const Allotment& allotment : allotments) {
    if (IsVgpu(allotment)) gpus.push_back(allotment.unit.gpu);
  }
  if (has_taken_over_ || gpus.empty()) return;

  if (SinceBoot() >= read_due_) {
    node_object_ = cluster_->ReadNode();
    read_due_ = SinceBoot() + kTimeBetweenReads;
  }
  const Result<> checked = node_object_
                               ? CheckMemoryFactor(*node_object_, gpus, policy)
                               : Fail("the node cannot be read to check its memory factor: " +
                                      OneLine(node_object_.error()));
  has_taken_over_ = checked.has_value();
  if (checked) return;
  plan.warnings.push_back("no vGPU is offered: " + OneLine(checked.error()));
  for (Allotment& allotment : allotments) {
    if (IsVgpu(allotment)) allotment.why_not = checked.error().message;
  }
}

void VgpuPlanner::Finish(const Node& node, const Rules& rules, const PodListing& listing,
                         const std::string& ids_file, Plan& plan) {
  if (!has_taken_over_) return;  // The annotation and the resources are still another plugin's.
  // With no GPU left to offer, the scheduler has to forget those that it was told of.
  if (!plan.vgpu_register) plan.vgpu_register = "";
  const auto is_offerable = [&](const Gpu& gpu) {
    return gpu.vendor == Vendor::kNvidia && rules.ExclusionOf({&gpu}).empty();
  };
  // To exclude all of NVIDIA's GPUs is the way to hand the resources back to Volcano's plugin.
  const auto gpu = std::ranges::find_if(node.gpus, is_offerable);
  if (!rules.policy.offer || gpu == node.gpus.end()) return;

  if (!listed_ids_ || listed_ids_->Path() != ids_file) listed_ids_.emplace(ids_file);
  const bool has_ids = listed_ids_->Extend(plan.offer, listing.id_ranges, MayHavePods(listing));
  if (const Result<> stored = listed_ids_->Store(); !stored)
    plan.warnings.push_back("the IDs that vGPU pods hold are kept only until this program ends: " +
                            OneLine(stored.error()));
  // The scheduler places pods by allocatable alone on a node whose annotation lists no GPU.
  if (has_ids && plan.vgpu_register->empty())
    plan.vgpu_register =
        EncodeRegister(std::array{Registration{gpu->identity.uuid, 0, 0, gpu->identity.name}});
}

bool VgpuPlanner::MayHavePods(const PodListing& listing) const {
  const Mirror<Pod>::View view = cluster_->Pods().Look();
  return listing.complete_at.count() == 0 || view.version == 0 ||
         std::ranges::any_of(view.entries, [](const auto& entry) { return !entry.item->rejected; });
}

}  // namespace gpuward::kube::volcano
