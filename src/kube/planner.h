// Looks at the config, the agent and the host, and decides what to offer. It does all the work that
// can block, so that none of it delays an answer to kubelet. For one thread at a time.
#pragma once

#include <memory>
#include <optional>
#include <set>
#include <string>

#include "kube/agent_feed.h"
#include "kube/cdi/hook_installer.h"
#include "kube/cdi/specs.h"
#include "kube/claims_file.h"
#include "kube/holdings.h"
#include "kube/plan.h"
#include "kube/plugin/kubelet.h"
#include "kube/plugin/rivals.h"
#include "kube/settings.h"
#include "kube/volcano/vgpu_planner.h"

namespace gpuward::kube {

class Planner {
 public:
  /// Each of the last two is null unless its mode is on.
  Planner(std::unique_ptr<Settings> settings, std::string runtime_dir,
          std::shared_ptr<const volcano::Cluster> volcano, std::shared_ptr<const dra::Book> book);

  /// Null if the last plan stands. By the time it is given, its CDI specs and terms are on disk.
  std::shared_ptr<const Plan> Step(const PodListing& listing);

 private:
  Result<> Decide(const Node& node, const PodListing& listing, Plan& plan);
  void Survey(const Node& node);
  void Restrict(std::vector<Allotment>& allotments, Plan& plan);
  std::set<std::string> KeepSpecs(const Node& node, const Rules& rules, const Holdings& holdings,
                                  std::span<const Allotment> allotments, Plan& plan);
  /// Returns the path of the CDI hook, or nothing if it cannot be installed.
  std::string InstallHook(Plan& plan);
  Result<> ReadTenure(const Node& node);
  void StoreTenure(Plan& plan);
  void Report(const Node& node, const Rules& rules, Plan& plan);
  void WarnOfHost(const Node& node, Plan& plan) const;
  std::string Silence() const;

  std::unique_ptr<Settings> settings_;
  std::string runtime_dir_;
  std::shared_ptr<const volcano::Cluster> volcano_;
  std::shared_ptr<const dra::Book> book_;
  // Times are since boot.
  std::chrono::nanoseconds started_at_;
  std::chrono::nanoseconds now_{};
  std::chrono::nanoseconds plan_due_{};
  std::chrono::nanoseconds survey_due_{};

  AgentFeed feed_;
  std::vector<messages::HeldDevice> held_;
  std::string layout_;  // Of the GPUs for which the next two were made.
  std::optional<Host> host_;
  Kits kits_;
  RivalWatch rival_watch_;
  Rivals rivals_;
  std::set<Vendor> served_;
  std::string tenure_path_;
  Tenure tenure_;
  std::string stored_tenure_;
  cdi::Directory cdi_;
  cdi::HookInstaller hook_installer_;
  ClaimsFile claims_;
  std::optional<volcano::VgpuPlanner> vgpus_;
  Herald herald_;
};

}  // namespace gpuward::kube
