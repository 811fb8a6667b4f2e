#include "kube/planning/node_planner.h"

#include <algorithm>

#include "base/time/clock.h"
#include "config/directories.h"
#include "kube/planning/assign_resources.h"
#include "kube/planning/device_survey.h"
#include "kube/planning/offer_builder.h"
#include "model/event.h"
#include "wire/snapshot/codec.h"

namespace gpuward::kube {
namespace {

using namespace std::chrono_literals;

// This is longer than the agent's default interval, so that one snapshot leads to one plan.
constexpr auto kMaxPlanInterval = 1500ms;
constexpr auto kSurveyInterval = 10s;
constexpr auto kKubeletGrace = 30s;

/// Returns a text that changes whenever the files of a device may have changed.
std::string LayoutOf(const Node& node) {
  std::string layout;
  for (const Gpu& gpu : node.gpus) {
    layout += fmt::format("{} {} {} {} ", gpu.identity.minor.value_or(-1), EnumName(gpu.health),
                          AttributeOf(gpu, "render_node"), DriverVersionOf(node, gpu.vendor));
    for (const DeviceRef& device : PartitionsAndGpu(gpu)) layout += device.Uuid();
  }
  return layout;
}

/// Returns the devices that are offered through DRA, and the devices that claims still hold.
std::vector<DeviceRef> DevicesOfDra(std::span<const ResourceAssignment> assignments,
                                    const PodAllocations& allocations,
                                    const DeviceFilesByUuid& files_by_uuid) {
  std::vector<DeviceRef> devices;
  const auto add = [&](const DeviceRef& device) {
    const auto files = files_by_uuid.find(device.Uuid());
    if (files != files_by_uuid.end() && !files->second.nodes.empty() &&
        std::ranges::count(devices, device) == 0)
      devices.push_back(device);
  };
  for (const ResourceAssignment& assignment : assignments) {
    if (assignment.IsAssigned() && assignment.resource == kDraResource) add(assignment.device);
  }
  for (const PodAllocation& allocation : allocations.all) {
    if (!allocation.claim.empty() && allocation.deleted_partition.empty()) add(allocation.device);
  }
  return devices;
}

}  // namespace

NodePlanner::NodePlanner(std::unique_ptr<LiveConfig> live_config, std::string runtime_dir,
                         std::shared_ptr<const volcano::ClusterCache> volcano,
                         std::shared_ptr<const dra::PreparedClaims> prepared_claims,
                         std::unique_ptr<PodLookups> pod_lookups)
    : live_config_(std::move(live_config)),
      runtime_dir_(std::move(runtime_dir)),
      volcano_(std::move(volcano)),
      prepared_claims_(std::move(prepared_claims)),
      pod_lookups_(std::move(pod_lookups)),
      started_at_(SinceBoot()),
      agent_(runtime_dir_, started_at_),
      cdi_(live_config_->Current().policy.kube.cdi_dir),
      hook_installer_(live_config_->Current().sysroot,
                      {runtime_dir_, config::StateDirectory(live_config_->Current())}),
      claims_(runtime_dir_ + config::kPodClaimsFile) {
  if (volcano_) vgpus_.emplace(volcano_);
}

std::shared_ptr<const NodePlan> NodePlanner::Step(const PodListing& listing) {
  now_ = SinceBoot();
  if (live_config_->Refresh(volcano_ ? volcano_->Files() : volcano::ConfigMapFiles()))
    survey_due_ = plan_due_ = {};
  if (!agent_.Refresh(now_) && held_ == listing.held && now_ < plan_due_) return nullptr;
  held_ = listing.held;
  plan_due_ = now_ + kMaxPlanInterval;

  const auto plan = std::make_shared<NodePlan>(NodePlan{.warnings = live_config_->Warnings()});
  if (const Node* node = agent_.Latest(); !node) {
    plan->waiting_for = agent_.Problem();
  } else if (!live_config_->WaitingFor().empty()) {
    plan->waiting_for = live_config_->WaitingFor();
  } else if (const Result<> decided = Decide(*node, listing, *plan); !decided) {
    plan->waiting_for = MessageWithHint(decided.error());
    plan->warnings.push_back("nothing is offered: " + plan->waiting_for);
  }
  if (!listing.problem.empty() && now_ - std::max(listing.answered_at, started_at_) > kKubeletGrace)
    plan->warnings.push_back("cannot ask kubelet which pods hold GPUs: " + listing.problem);
  plan->agent_problem = agent_.Problem();
  if (const std::string why = WhyHealthUnknown(); !why.empty()) {
    plan->warnings.push_back("the GPUs are " + why);
    plan->report.condition = {"Unknown", "AgentSilent", "the GPUs are " + why};
  }
  std::set<std::string> seen;
  std::erase_if(plan->warnings,
                [&](const std::string& warning) { return !seen.insert(warning).second; });
  event_tracker_.AddWarningEvents(plan->warnings, plan->events);
  return plan;
}

Result<> NodePlanner::Decide(const Node& node, const PodListing& listing, NodePlan& plan) {
  const config::KubePolicy& policy = live_config_->Current().policy.kube;
  const OfferRules rules = TRY(live_config_->RulesFor(node, agent_.Inventory().present));
  TRY(LoadTerms(node));
  SurveyHost(node);
  vendor_plugins_ = plugin_detector_.Detect(policy.kubelet_dir, now_);
  AllocationSources sources{listing};
  if (volcano_) sources.volcano = volcano_->Pods().Snapshot();
  if (prepared_claims_) sources.dra = prepared_claims_->All();
  const PodAllocations allocations =
      CollectAllocations(sources, node, files_by_uuid_, guard_, policy.volcano);
  std::vector<wire::PodClaim> claims = ClaimsOf(allocations, policy);
  plan.enforces_shares_by_eviction =
      (volcano_ && policy.volcano.enforcement == config::ShareEnforcement::kEvict) ||
      (prepared_claims_ && policy.dra_enforcement == config::ShareEnforcement::kEvict);
  if (pod_lookups_) pod_lookups_->Apply(claims, node.gpus, now_);
  if (const Result<> written = claims_.Write(std::move(claims), listing.answered_at); !written)
    plan.warnings.push_back("cannot tell the agent which pods hold GPUs: " +
                            MessageWithHint(written.error()));

  std::vector<std::string> ignored_warnings;
  std::vector<ResourceAssignment> assignments =
      AssignResources(node, rules, policy.offer ? plan.warnings : ignored_warnings);
  WithholdUnavailable(assignments, plan);
  const bool has_other_plugin = std::ranges::any_of(vendor_plugins_, [](const auto& plugin) {
    return SupportFor(plugin.first).has_volcano_vgpus;
  });
  if (vgpus_) vgpus_->CheckTakeover(assignments, policy.volcano, guard_, has_other_plugin, plan);
  const std::set<std::string> in_cdi = WriteCdiSpecs(node, rules, allocations, assignments, plan);
  OfferBuilder builder{
      node, policy, *host_, files_by_uuid_, allocations, in_cdi, WhyHealthUnknown(), plan};
  guard_.ForgetDeletedPartitions(node, allocations);
  builder.AddGpus(assignments, guard_, now_);
  if (vgpus_)
    vgpus_->Finish(node, rules, listing, StateFile(live_config_->Current(), node, "vgpu-ids"),
                   plan);
  std::set<std::string_view> held;
  for (const messages::HeldDevice& device : listing.held) held.insert(device.resource);
  builder.AddMonitoring(rules, vendor_plugins_, held);
  builder.AddTelemetry(runtime_dir_ + wire::kPublicDirectory, held);
  StoreTerms(plan);
  for (const Vendor vendor : served_) {
    if (const auto warn = SupportFor(vendor).warn_of_host)
      warn(*host_, policy, DriverVersionOf(node, vendor), plan.warnings);
  }
  for (const PodAllocation& allocation : allocations.all) {
    if (!allocation.deleted_partition.empty() && WhyUnhealthy(*allocation.device.gpu).empty())
      plan.warnings.push_back(fmt::format("pod {}/{} holds {}, which no longer exists",
                                          allocation.pod.pod_namespace, allocation.pod.pod_name,
                                          allocation.deleted_partition));
  }

  plan.report.labels =
      policy.labels ? LabelsOf(node, assignments, files_by_uuid_, policy) : NodeLabels();
  ReportHealth(node, rules, plan);
  return {};
}

void NodePlanner::SurveyHost(const Node& node) {
  const bool incomplete = std::ranges::any_of(
      files_by_uuid_, [](const auto& entry) { return !entry.second.missing.empty(); });
  const std::string layout = LayoutOf(node) + agent_.Inventory().device_root;
  if (now_ < survey_due_ && layout == layout_ && !incomplete) return;
  layout_ = layout;
  survey_due_ = now_ + kSurveyInterval;
  files_by_uuid_ = SurveyDevices(node, host_.emplace(live_config_->Current(), agent_.Inventory()),
                                 files_by_uuid_);
}

// gpuward does not take a resource from a vendor's plugin that already offers it. Nor does gpuward
// give a resource up to a plugin that starts later, because kubelet would count the withdrawal
// against that plugin's devices. gpuward withdraws only the renamed resources, through which a GPU
// could be handed out twice.
void NodePlanner::WithholdUnavailable(std::vector<ResourceAssignment>& assignments,
                                      NodePlan& plan) {
  const std::set<Vendor> served_before = std::exchange(served_, {});
  std::set<Vendor> contested;
  for (ResourceAssignment& assignment : assignments) {
    const Vendor vendor = assignment.device.gpu->vendor;
    if (!live_config_->Current().policy.kube.offer)
      assignment.why_not_offered = "kube.offer is false";
    if (!assignment.IsAssigned()) continue;
    if (vendor_plugins_.contains(vendor)) contested.insert(vendor);
    if (vendor_plugins_.contains(vendor) &&
        (assignment.renamed || !served_before.contains(vendor))) {
      assignment.why_not_offered =
          "the GPU is left to the vendor's plugin at " + vendor_plugins_[vendor];
    } else if (guard_.HidesPartitions(*assignment.device.gpu)) {
      assignment.why_not_offered = "the GPU is down, so its partitions are not known";
    } else if (!files_by_uuid_.contains(assignment.device.Uuid())) {
      assignment.why_not_offered = "the GPU's device files are not known";
    } else {
      served_.insert(vendor);
    }
  }
  for (const Vendor vendor : contested) {
    plan.warnings.push_back(fmt::format(
        "another plugin, at {0}, {1} the {2} GPUs; remove it, or add \"{2}:*\" to kube.exclude",
        vendor_plugins_[vendor], served_.contains(vendor) ? "also offers" : "keeps",
        EnumName(vendor)));
  }
}

// A device stays in its spec for as long as a pod holds it. Otherwise that pod's containers could
// not restart.
std::set<std::string> NodePlanner::WriteCdiSpecs(const Node& node, const OfferRules& rules,
                                                 const PodAllocations& allocations,
                                                 std::span<const ResourceAssignment> assignments,
                                                 NodePlan& plan) {
  const auto belongs = [&](const DeviceRef& device) {
    const auto holds = [&](const PodAllocation& h) { return h.device == device && !h.presumed; };
    if (std::ranges::any_of(allocations.all, holds) && guard_.WasOffered(device)) return true;
    return served_.contains(device.gpu->vendor) && rules.ExclusionOf(device).empty() &&
           !guard_.HidesPartitions(*device.gpu);
  };
  std::vector<DeviceRef> devices;
  std::set<std::string> names;
  for (const Gpu& gpu : node.gpus) {
    for (const DeviceRef& device : PartitionsAndGpu(gpu)) {
      const auto files = files_by_uuid_.find(device.Uuid());
      if (files != files_by_uuid_.end() && !files->second.nodes.empty() && belongs(device) &&
          names.insert(cdi::NameOf(device, files->second).Qualified()).second)
        devices.push_back(device);
    }
  }
  std::set<Vendor> sole_vendors = served_;
  std::erase_if(sole_vendors, [&](Vendor vendor) { return vendor_plugins_.contains(vendor); });
  const bool monitored = !rules.policy.monitoring.empty() ||
                         std::ranges::count(held_, config::kMonitoringResources.front().resource,
                                            &messages::HeldDevice::resource) > 0;
  const bool has_driver = monitored || std::ranges::any_of(devices, [](const DeviceRef& device) {
                            return SupportFor(device.gpu->vendor).needs_nvidia_driver;
                          });
  const std::string hook = has_driver && host_->Nvidia() ? InstallHook(plan) : "";
  cdi::Specs specs = cdi::SpecsOf(devices, files_by_uuid_, *host_, hook, sole_vendors);
  if (monitored && host_->Nvidia()) {
    cdi::AddDriverSpec(specs, *host_, hook);
    names.insert(NvidiaDriverCdiName().Qualified());
  }
  const std::vector<DeviceRef> by_dra = DevicesOfDra(assignments, allocations, files_by_uuid_);
  cdi::AddDraSpec(specs, by_dra, files_by_uuid_, *host_, hook);
  for (const DeviceRef& device : by_dra) names.insert(cdi::DraNamesOf(device).front());
  const Result<> written = cdi_.Write(specs);
  if (written) return names;
  plan.warnings.push_back("the CDI specs cannot be written: " + MessageWithHint(written.error()));
  return {};
}

std::string NodePlanner::InstallHook(NodePlan& plan) {
  const Result<std::string> hook = hook_installer_.Install();
  if (hook) return *hook;
  plan.warnings.push_back(
      "pods get NVIDIA's libraries without an updated ld.so.cache or CUDA forward compatibility, "
      "because the CDI hook cannot be installed: " +
      MessageWithHint(hook.error()));
  return {};
}

Result<> NodePlanner::LoadTerms(const Node& node) {
  const std::string path = StateFile(live_config_->Current(), node, "terms");
  if (path == terms_path_) return {};
  Result<ReofferGuard> guard = ReofferGuard::Read(path);
  if (!guard) {
    return Fail("cannot read how the GPUs were last offered: " + guard.error().message,
                "remove the file after all pods that predate the last config change have ended");
  }
  guard_ = *std::move(guard);
  terms_path_ = path;
  stored_terms_ = guard_.Json();
  return {};
}

void NodePlanner::StoreTerms(NodePlan& plan) {
  std::string json = guard_.Json();
  if (json == stored_terms_) return;
  Result<> stored = MakeDirectories(DirectoryOf(terms_path_), 0755);
  if (stored) stored = ReplaceFile(terms_path_, json, 0644);
  if (stored) {
    stored_terms_ = std::move(json);
  } else {
    plan.warnings.push_back("cannot store how the GPUs are offered, so a restart will forget it: " +
                            MessageWithHint(stored.error()));
  }
}

void NodePlanner::ReportHealth(const Node& node, const OfferRules& rules, NodePlan& plan) {
  std::vector<const Gpu*> gpus;
  for (const Gpu& gpu : node.gpus) {
    const auto included = [&](const DeviceRef& device) {
      return rules.ExclusionOf(device).empty();
    };
    if (std::ranges::any_of(PartitionsAndGpu(gpu), included)) gpus.push_back(&gpu);
  }
  plan.report.condition = ConditionOf(gpus, node.findings);
  // A node whose driver cannot be opened has GPUs, although it lists none.
  plan.report.has_gpus = !gpus.empty() || std::ranges::count(node.findings, kDriverUnusableCode,
                                                             &HealthReason::code) > 0;
  event_tracker_.AddNodeEvents(node.findings, plan.events);
  event_tracker_.AddHealthEvents(gpus, plan.events);
}

std::string NodePlanner::WhyHealthUnknown() const {
  const bool too_long = agent_.SilentFor(now_) > live_config_->Current().policy.kube.agent_grace;
  return too_long ? "in an unknown state: " + agent_.Problem() : "";
}

}  // namespace gpuward::kube
