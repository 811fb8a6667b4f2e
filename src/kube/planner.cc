#include "kube/planner.h"

#include <algorithm>

#include "base/time/clock.h"
#include "config/directories.h"
#include "kube/draft.h"
#include "kube/host/grants.h"
#include "wire/snapshot/codec.h"

namespace gpuward::kube {
namespace {

using namespace std::chrono_literals;

constexpr auto kLongestPause = 1500ms;  // Longer than the agent's usual, so as not to double it.
constexpr auto kTimeBetweenSurveys = 10s;
constexpr auto kTimeForKubelet = 30s;

/// Changes whenever a kit may have.
std::string LayoutOf(const Node& node) {
  std::string layout;
  for (const Gpu& gpu : node.gpus) {
    layout += fmt::format("{} {} {} {} ", gpu.identity.minor.value_or(-1), Word(gpu.health),
                          AttributeOf(gpu, "render_node"), DriverVersionOf(node, gpu.vendor));
    for (const Unit& unit : UnitsOf(gpu)) layout += unit.Uuid();
  }
  return layout;
}

/// Those that it offers, and those that claims still hold.
std::vector<Unit> UnitsOfDra(std::span<const Allotment> allotments, const Holdings& holdings,
                             const Kits& kits) {
  std::vector<Unit> units;
  const auto add = [&](const Unit& unit) {
    const auto kit = kits.find(unit.Uuid());
    if (kit != kits.end() && !kit->second.devices.empty() && std::ranges::count(units, unit) == 0)
      units.push_back(unit);
  };
  for (const Allotment& allotment : allotments) {
    if (allotment.IsMade() && allotment.resource == kDraResource) add(allotment.unit);
  }
  for (const Holding& holding : holdings.all) {
    if (!holding.claim.empty() && holding.former.empty()) add(holding.unit);
  }
  return units;
}

}  // namespace

Planner::Planner(std::unique_ptr<Settings> settings, std::string runtime_dir,
                 std::shared_ptr<const volcano::Cluster> volcano,
                 std::shared_ptr<const dra::Book> book)
    : settings_(std::move(settings)),
      runtime_dir_(std::move(runtime_dir)),
      volcano_(std::move(volcano)),
      book_(std::move(book)),
      started_at_(SinceBoot()),
      feed_(runtime_dir_, started_at_),
      cdi_(settings_->Current().policy.kube.cdi_dir),
      hook_installer_(settings_->Current().sysroot,
                      {runtime_dir_, config::StateDirectory(settings_->Current())}),
      claims_(runtime_dir_ + config::kPodClaimsFile) {
  if (volcano_) vgpus_.emplace(volcano_);
}

std::shared_ptr<const Plan> Planner::Step(const PodListing& listing) {
  now_ = SinceBoot();
  if (settings_->Refresh(volcano_ ? volcano_->Files() : volcano::ConfigFiles()))
    survey_due_ = plan_due_ = {};
  if (!feed_.Refresh(now_) && held_ == listing.held && now_ < plan_due_) return nullptr;
  held_ = listing.held;
  plan_due_ = now_ + kLongestPause;

  const auto plan = std::make_shared<Plan>(Plan{.warnings = settings_->Warnings()});
  if (const Node* node = feed_.Latest(); !node) {
    plan->waiting_for = feed_.Trouble();
  } else if (!settings_->Lack().empty()) {
    plan->waiting_for = settings_->Lack();
  } else if (const Result<> decided = Decide(*node, listing, *plan); !decided) {
    plan->waiting_for = OneLine(decided.error());
    plan->warnings.push_back("nothing is offered: " + plan->waiting_for);
  }
  if (!listing.trouble.empty() &&
      now_ - std::max(listing.answered_at, started_at_) > kTimeForKubelet)
    plan->warnings.push_back("kubelet does not say which pods hold GPUs: " + listing.trouble);
  plan->agent_trouble = feed_.Trouble();
  if (const std::string why = Silence(); !why.empty()) {
    plan->warnings.push_back("the GPUs are " + why);
    plan->report.condition = {"Unknown", "AgentSilent", "the GPUs are " + why};
  }
  std::set<std::string> said;
  std::erase_if(plan->warnings,
                [&](const std::string& warning) { return !said.insert(warning).second; });
  herald_.Hear(plan->warnings, plan->events);
  return plan;
}

Result<> Planner::Decide(const Node& node, const PodListing& listing, Plan& plan) {
  const config::KubePolicy& policy = settings_->Current().policy.kube;
  const Rules rules = TRY(settings_->RulesFor(node, feed_.TheRoll().present));
  TRY(ReadTenure(node));
  Survey(node);
  rivals_ = rival_watch_.Look(policy.kubelet_dir, now_);
  Witnesses witnesses{listing};
  if (volcano_) witnesses.volcano = volcano_->Pods().Look();
  if (book_) witnesses.dra = book_->All();
  const Holdings holdings = HoldingsOf(witnesses, node, kits_, tenure_, policy.volcano);
  if (const Result<> kept = claims_.Keep(holdings, listing.answered_at); !kept)
    plan.warnings.push_back("the agent cannot be told of pods: " + OneLine(kept.error()));

  std::vector<std::string> about_offer;
  std::vector<Allotment> allotments =
      Allot(node, rules, policy.offer ? plan.warnings : about_offer);
  Restrict(allotments, plan);
  if (vgpus_)
    vgpus_->CheckTakeover(allotments, policy.volcano, tenure_, rivals_.contains(Vendor::kNvidia),
                          plan);
  const std::set<std::string> in_cdi = KeepSpecs(node, rules, holdings, allotments, plan);
  Draft draft{node, policy, *host_, kits_, holdings, in_cdi, Silence(), plan};
  tenure_.Forget(node, holdings);
  draft.AddGpus(allotments, tenure_, now_);
  if (vgpus_)
    vgpus_->Finish(node, rules, listing, StateFile(settings_->Current(), node, "vgpu-ids"), plan);
  std::set<std::string_view> held;
  for (const messages::HeldDevice& device : listing.held) held.insert(device.resource);
  draft.AddMonitoring(rules, rivals_, held);
  draft.AddTelemetry(runtime_dir_ + wire::kPublicDirectory, held);
  StoreTenure(plan);
  WarnOfHost(node, plan);
  for (const Holding& holding : holdings.all) {
    if (!holding.former.empty() && TroubleOf(*holding.unit.gpu).empty())
      plan.warnings.push_back(fmt::format("pod {}/{} holds {}, which is no more",
                                          holding.pod.pod_namespace, holding.pod.pod_name,
                                          holding.former));
  }

  plan.report.labels = policy.labels ? LabelsOf(node, allotments, kits_, policy) : Labels();
  Report(node, rules, plan);
  return {};
}

void Planner::Survey(const Node& node) {
  const bool incomplete =
      std::ranges::any_of(kits_, [](const auto& entry) { return !entry.second.missing.empty(); });
  const std::string layout = LayoutOf(node);
  if (now_ < survey_due_ && layout == layout_ && !incomplete) return;
  layout_ = layout;
  survey_due_ = now_ + kTimeBetweenSurveys;
  kits_ = KitsOf(node, host_.emplace(settings_->Current(), feed_.TheRoll()), kits_);
}

// gpuward does not take a resource from a plugin that has it. Nor does it give one up to a plugin
// that comes later, since kubelet would count its leaving against that plugin's devices. It
// withdraws only other names, under which a GPU could be handed out a second time.
void Planner::Restrict(std::vector<Allotment>& allotments, Plan& plan) {
  const std::set<Vendor> served_before = std::exchange(served_, {});
  std::set<Vendor> contested;
  for (Allotment& allotment : allotments) {
    const Vendor vendor = allotment.unit.gpu->vendor;
    if (!settings_->Current().policy.kube.offer) allotment.why_not = "kube.offer is false";
    if (!allotment.IsMade()) continue;
    if (rivals_.contains(vendor)) contested.insert(vendor);
    if (rivals_.contains(vendor) && (allotment.renamed || !served_before.contains(vendor))) {
      allotment.why_not = "it is left to the plugin at " + rivals_[vendor];
    } else if (tenure_.HidesPartitions(*allotment.unit.gpu)) {
      allotment.why_not = "its partitions are not known while it is down";
    } else if (!kits_.contains(allotment.unit.Uuid())) {
      allotment.why_not = "its device files are not known";
    } else {
      served_.insert(vendor);
    }
  }
  for (const Vendor vendor : contested) {
    plan.warnings.push_back(fmt::format(
        "another plugin, at {0}, {1} the {2} GPUs; remove it, or add \"{2}:*\" to kube.exclude",
        rivals_[vendor], served_.contains(vendor) ? "also offers" : "keeps", Word(vendor)));
  }
}

// A device stays in its spec for as long as a pod holds it, or that pod's containers could not
// restart.
std::set<std::string> Planner::KeepSpecs(const Node& node, const Rules& rules,
                                         const Holdings& holdings,
                                         std::span<const Allotment> allotments, Plan& plan) {
  const auto belongs = [&](const Unit& unit) {
    const auto holds = [&](const Holding& h) { return h.unit == unit && !h.presumed; };
    if (std::ranges::any_of(holdings.all, holds) && tenure_.WasOffered(unit)) return true;
    return served_.contains(unit.gpu->vendor) && rules.ExclusionOf(unit).empty() &&
           !tenure_.HidesPartitions(*unit.gpu);
  };
  std::vector<Unit> units;
  std::set<std::string> names;
  for (const Gpu& gpu : node.gpus) {
    for (const Unit& unit : UnitsOf(gpu)) {
      const auto kit = kits_.find(unit.Uuid());
      if (kit != kits_.end() && !kit->second.devices.empty() && belongs(unit) &&
          names.insert(cdi::NameOf(unit, kit->second).Qualified()).second)
        units.push_back(unit);
    }
  }
  std::set<Vendor> sole = served_;
  std::erase_if(sole, [&](Vendor vendor) { return rivals_.contains(vendor); });
  const bool monitored = !rules.policy.monitoring.empty() ||
                         std::ranges::count(held_, config::kMonitoring.front().resource,
                                            &messages::HeldDevice::resource) > 0;
  const bool has_driver = monitored || std::ranges::any_of(units, [](const Unit& unit) {
                            return unit.gpu->vendor == Vendor::kNvidia;
                          });
  const std::string hook = has_driver && host_->Nvidia() ? InstallHook(plan) : "";
  cdi::Specs specs = cdi::SpecsOf(units, kits_, *host_, hook, sole);
  if (monitored && host_->Nvidia()) {
    cdi::AddDriversSpec(specs, *host_, hook);
    names.insert(cdi::DriversName().Qualified());
  }
  const std::vector<Unit> by_dra = UnitsOfDra(allotments, holdings, kits_);
  cdi::AddDraSpec(specs, by_dra, kits_, *host_, hook);
  for (const Unit& unit : by_dra) names.insert(cdi::DraNamesOf(unit).front());
  const Result<> kept = cdi_.Keep(specs);
  if (kept) return names;
  plan.warnings.push_back("the CDI specs cannot be written: " + OneLine(kept.error()));
  return {};
}

std::string Planner::InstallHook(Plan& plan) {
  const Result<std::string> hook = hook_installer_.Install();
  if (hook) return *hook;
  plan.warnings.push_back(
      "pods get NVIDIA's libraries without an updated ld.so.cache or CUDA forward compatibility, "
      "because the CDI hook cannot be installed: " +
      OneLine(hook.error()));
  return {};
}

Result<> Planner::ReadTenure(const Node& node) {
  const std::string path = StateFile(settings_->Current(), node, "terms");
  if (path == tenure_path_) return {};
  Result<Tenure> tenure = Tenure::Read(path);
  if (!tenure) {
    return Fail("cannot tell on what terms pods hold the GPUs: " + tenure.error().message,
                "remove the file, once no pod is left from before the last change of the config");
  }
  tenure_ = *std::move(tenure);
  tenure_path_ = path;
  stored_tenure_ = tenure_.Json();
  return {};
}

void Planner::StoreTenure(Plan& plan) {
  std::string json = tenure_.Json();
  if (json == stored_tenure_) return;
  Result<> stored = MakeDirectories(DirectoryOf(tenure_path_), 0755);
  if (stored) stored = ReplaceFile(tenure_path_, json, 0644);
  if (stored) {
    stored_tenure_ = std::move(json);
  } else {
    plan.warnings.push_back("the GPUs' terms are kept only until this program ends: " +
                            OneLine(stored.error()));
  }
}

void Planner::Report(const Node& node, const Rules& rules, Plan& plan) {
  std::vector<const Gpu*> gpus;
  for (const Gpu& gpu : node.gpus) {
    const auto included = [&](const Unit& unit) { return rules.ExclusionOf(unit).empty(); };
    if (std::ranges::any_of(UnitsOf(gpu), included)) gpus.push_back(&gpu);
  }
  plan.report.condition = ConditionOf(gpus);
  plan.report.has_gpus = !gpus.empty();
  herald_.Hear(gpus, plan.events);
}

void Planner::WarnOfHost(const Node& node, Plan& plan) const {
  if (!served_.contains(Vendor::kNvidia)) return;
  const std::string_view running = DriverVersionOf(node, Vendor::kNvidia);
  const std::string_view installed = host_->NvidiaVersion();
  if (!running.empty() && installed.contains('.') && installed != running) {
    plan.warnings.push_back(
        fmt::format("CUDA will not start in new pods, as NVIDIA's libraries are {} and the running "
                    "driver is {}; reload the driver or reboot",
                    installed, running));
  }
  if (IsLeftToNvidiaRuntime(*host_, settings_->Current().policy.kube)) return;
  const std::string_view pods =
      host_->HasNvidiaRuntime() ? "pods that do not run under NVIDIA's runtime" : "pods";
  // An agent with device files of its own has its own library too.
  if (!host_->Nvidia() && feed_.TheRoll().device_root.empty())
    plan.warnings.push_back(fmt::format(
        "{} get none of NVIDIA's libraries, as they were not found; set kube.driver_root", pods));
  if (!host_->Device("/dev/nvidia-uvm"))
    plan.warnings.push_back(fmt::format(
        "CUDA will not start in {}, as the host has no /dev/nvidia-uvm; run `nvidia-modprobe -u "
        "-c 0` there at boot",
        pods));
}

std::string Planner::Silence() const {
  const bool too_long = feed_.SilentFor(now_) > settings_->Current().policy.kube.agent_grace;
  return too_long ? "not known to be sound: " + feed_.Trouble() : "";
}

}  // namespace gpuward::kube
