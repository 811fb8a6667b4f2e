// Reads the config, the agent's snapshot and the host's files, and decides what to offer. The
// planner does all the work that can block, so that none of that work delays an answer to kubelet.
// It is for one thread at a time.
#pragma once

#include <memory>
#include <optional>
#include <set>
#include <string>

#include "kube/cdi/hook_installer.h"
#include "kube/cdi/specs.h"
#include "kube/offer/node_plan.h"
#include "kube/planning/agent_reader.h"
#include "kube/planning/collect_allocations.h"
#include "kube/planning/live_config.h"
#include "kube/planning/pod_claims_writer.h"
#include "kube/planning/pod_lookups.h"
#include "kube/plugin/pod_listing.h"
#include "kube/plugin/vendor_plugins.h"
#include "kube/volcano/vgpu_planner.h"

namespace gpuward::kube {

class NodePlanner {
 public:
  /// `volcano` is null unless Volcano mode is on, and `prepared_claims` is null unless DRA mode is
  /// on. `pod_lookups` is null if there are no credentials for the API server.
  NodePlanner(std::unique_ptr<LiveConfig> live_config, std::string runtime_dir,
              std::shared_ptr<const volcano::ClusterCache> volcano,
              std::shared_ptr<const dra::PreparedClaims> prepared_claims,
              std::unique_ptr<PodLookups> pod_lookups);

  /// Returns a new plan, or null if the last plan still holds. The plan's CDI specs and offer terms
  /// are written before it is returned.
  std::shared_ptr<const NodePlan> Step(const PodListing& listing);

 private:
  Result<> Decide(const Node& node, const PodListing& listing, NodePlan& plan);
  void SurveyHost(const Node& node);
  void WithholdUnavailable(std::vector<ResourceAssignment>& assignments, NodePlan& plan);
  /// Returns the qualified names of the CDI devices that the specs define.
  std::set<std::string> WriteCdiSpecs(const Node& node, const OfferRules& rules,
                                      const PodAllocations& allocations,
                                      std::span<const ResourceAssignment> assignments,
                                      NodePlan& plan);
  /// Returns the path of the CDI hook, or an empty string if the hook cannot be installed.
  std::string InstallHook(NodePlan& plan);
  Result<> LoadTerms(const Node& node);
  void StoreTerms(NodePlan& plan);
  void ReportHealth(const Node& node, const OfferRules& rules, NodePlan& plan);
  /// Returns why the GPUs' health is unknown, or an empty string unless the agent has been silent
  /// for longer than `kube.agent_grace`.
  std::string WhyHealthUnknown() const;

  std::unique_ptr<LiveConfig> live_config_;
  std::string runtime_dir_;
  std::shared_ptr<const volcano::ClusterCache> volcano_;
  std::shared_ptr<const dra::PreparedClaims> prepared_claims_;
  std::unique_ptr<PodLookups> pod_lookups_;
  // These times count from boot.
  std::chrono::nanoseconds started_at_;
  std::chrono::nanoseconds now_{};
  std::chrono::nanoseconds plan_due_{};
  std::chrono::nanoseconds survey_due_{};

  AgentReader agent_;
  std::vector<messages::HeldDevice> held_;
  std::string layout_;  // The GPU layout for which the next two members were made.
  std::optional<HostFilesystem> host_;
  DeviceFilesByUuid files_by_uuid_;
  VendorPluginDetector plugin_detector_;
  VendorPlugins vendor_plugins_;
  std::set<Vendor> served_;  // The vendors whose GPUs gpuward offers.
  std::string terms_path_;
  ReofferGuard guard_;
  std::string stored_terms_;
  cdi::SpecDirectory cdi_;
  cdi::HookInstaller hook_installer_;
  PodClaimsWriter claims_;
  std::optional<volcano::VgpuPlanner> vgpus_;
  NodeEventTracker event_tracker_;
};

}  // namespace gpuward::kube
