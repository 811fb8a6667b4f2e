#include "kube/draft.h"

#include <algorithm>

#include "kube/cdi/specs.h"
#include "kube/dra/description.h"
#include "kube/host/grants.h"
#include "kube/offer/preference.h"
#include "kube/plugin/messages.h"
#include "kube/volcano/offering.h"

namespace gpuward::kube {
namespace {

constexpr int kTelemetryDevices = 512;  // More containers than a node runs.
constexpr const char* kPublicDirectoryInPods = "/run/gpuward/public";

std::vector<std::string> HoldersOf(const Unit& unit, const Holdings& holdings) {
  std::set<std::string> holders;
  for (const Holding& holding : holdings.all) {
    const Owner& pod = holding.pod;
    if (!holding.presumed && holding.unit.Overlaps(unit))
      holders.insert(fmt::format("{}/{}/{}", pod.pod_namespace, pod.pod_name, pod.container_name));
  }
  return {holders.begin(), holders.end()};
}

Lot LotOf(const Allotment& allotment, const Draft& draft) {
  const Unit& unit = allotment.unit;
  const Kit& kit = draft.kits.at(unit.Uuid());
  const bool by_dra = allotment.resource == kDraResource;
  const bool in_cdi = draft.in_cdi.contains(by_dra ? cdi::DraNamesOf(unit).front()
                                                   : cdi::NameOf(unit, kit).Qualified());
  Lot lot{.id = by_dra ? unit.DraName() : kit.id,
          .style = unit.gpu->vendor == Vendor::kIntel && !by_dra ? Lot::Style::kSlotted
                                                                 : Lot::Style::kUsual,
          .replicas = allotment.replicas,
          .one_per_container = allotment.one_per_container,
          .trouble = draft.silence.empty() ? TroubleOf(*unit.gpu) : draft.silence,
          .numa_node = unit.gpu->sample.wiring.numa_node,
          .gpu = static_cast<std::size_t>(unit.gpu - draft.node.gpus.data()),
          .grant = std::make_shared<Grant>(GrantOf(unit, kit, draft.host, draft.policy, in_cdi))};
  const bool runtime_makes_files = !by_dra && unit.gpu->vendor == Vendor::kNvidia &&
                                   IsLeftToNvidiaRuntime(draft.host, draft.policy);
  if (lot.trouble.empty() && !kit.missing.empty() && !runtime_makes_files) {
    lot.trouble = "without its device file " + kit.missing;
    draft.plan.warnings.push_back(
        fmt::format("{} is unhealthy, as the host has no {}", unit.Name(), kit.missing));
  }
  const bool needs_cdi =
      by_dra || (unit.gpu->vendor == Vendor::kNvidia && NvidiaNeedsCdi(draft.host, draft.policy));
  if (lot.trouble.empty() && !in_cdi && needs_cdi)
    lot.trouble = "without the CDI spec that pods need";
  return lot;
}

/// Why it cannot be one of the resource's. Empty if it can.
std::string Misfit(const Lot& lot, const Resource& resource) {
  // A card that comes takes the number of one that has gone.
  if (std::ranges::count(resource.lots, lot.id, &Lot::id) > 0)
    return "another GPU has its ID by now";
  if (messages::LargestListOf(resource) + messages::LargestListOf({{lot}}) >
      messages::kLargestForKubelet)
    return "kubelet takes no longer list of devices; give fewer replicas";
  return {};
}

void AddVgpus(std::span<const Listed> gpus, Plan& plan) {
  const Result<std::string> registered = volcano::AddResources(gpus, plan.offer);
  plan.vgpu_register = registered.value_or("");
  if (!registered) plan.warnings.push_back("no vGPU is offered: " + OneLine(registered.error()));
  for (Standing& standing : plan.standings) {
    if (standing.resource != kVolcanoResource) continue;
    standing.resource = registered ? plan.offer.volcano.count_name : "";
    standing.replicas = plan.offer.volcano.split_count;
    if (!registered)
      standing = {.name = standing.name,
                  .uuid = standing.uuid,
                  .why_not = registered.error().message,
                  .holders = standing.holders};
  }
}

/// One that a claim holds stays, so that it can be prepared again.
void AddDraDevices(std::span<const Listed> listed, const Draft& draft) {
  std::map<std::string, DraDevice>& devices = draft.plan.offer.dra;
  const auto add = [&](const Unit& unit) -> DraDevice& {
    DraDevice& device =
        devices.try_emplace(unit.DraName(), DraDevice{.why_not = "no longer offered"})
            .first->second;
    if (const auto names = cdi::DraNamesOf(unit); draft.in_cdi.contains(names.front()))
      device.cdi_devices = names;
    return device;
  };
  for (const auto& [unit, lot] : listed) {
    DraDevice& device = add(unit);
    device.why_not = lot.trouble;
    if (lot.trouble.empty())
      device.description = dra::Describe(draft.node, unit, draft.kits.at(unit.Uuid()));
  }
  for (const Holding& holding : draft.holdings.all) {
    if (!holding.claim.empty() && holding.former.empty())
      add(holding.unit).claims.insert(holding.claim);
  }
}

bool Watches(const config::Monitoring& monitoring, const Gpu& gpu) {
  return gpu.health != Health::kLost && !HasVirtualFunctions(gpu) &&
         monitoring.vendor.value_or(gpu.vendor) == gpu.vendor &&
         (monitoring.kernel_driver.empty() ||
          monitoring.kernel_driver == AttributeOf(gpu, "kernel_driver"));
}

}  // namespace

void Draft::AddGpus(std::span<const Allotment> allotments, Tenure& tenure,
                    std::chrono::nanoseconds now) {
  std::map<std::string, std::vector<Listed>, std::less<>> by_route;
  plan.offer.affinity = AffinitiesOf(node.gpus);
  plan.offer.placement = policy.placement.value_or(config::Placement::kSpread);
  for (const Allotment& allotment : allotments) {
    const Unit& unit = allotment.unit;
    Standing& standing =
        plan.standings.emplace_back(Standing{.name = unit.Name(),
                                             .uuid = unit.Uuid(),
                                             .why_not = allotment.why_not,
                                             .holders = HoldersOf(unit, holdings)});
    if (!allotment.IsMade()) continue;
    const bool by_plugin =
        allotment.resource != kVolcanoResource && allotment.resource != kDraResource;
    Resource elsewhere;
    Resource& resource = by_plugin ? plan.offer.resources[allotment.resource] : elsewhere;
    std::vector<Listed>& listed = by_route[allotment.resource];
    Lot lot = LotOf(allotment, *this);
    standing.why_not = Misfit(lot, resource);
    if (standing.why_not.empty()) standing.why_not = tenure.Admit(allotment, lot, holdings, now);
    if (!standing.why_not.empty()) {
      if (standing.why_not != Tenure::kAwaitsKubelet)
        plan.warnings.push_back(fmt::format("{} is withheld from {}: {}", Unit{unit.gpu}.Name(),
                                            allotment.resource, standing.why_not));
      continue;
    }
    standing.resource = allotment.resource;
    standing.id = lot.id;
    standing.replicas = lot.replicas;
    standing.trouble = lot.trouble;
    resource.lots.push_back(lot);
    listed.push_back({unit, std::move(lot)});
  }
  plan.offer.volcano = policy.volcano;
  if (const auto vgpus = by_route.find(kVolcanoResource); vgpus != by_route.end())
    AddVgpus(vgpus->second, plan);
  AddDraDevices(by_route[std::string(kDraResource)], *this);
}

void Draft::AddMonitoring(const Rules& rules, const Rivals& rivals,
                          const std::set<std::string_view>& held) {
  for (const config::Monitoring& monitoring : policy.monitoring) {
    if (monitoring.vendor && rivals.contains(*monitoring.vendor)) continue;
    auto grant = std::make_shared<Grant>();
    for (const Gpu& gpu : node.gpus) {
      for (const Unit& unit : Watches(monitoring, gpu) ? UnitsOf(gpu) : std::vector<Unit>()) {
        const auto kit = kits.find(unit.Uuid());
        if (kit != kits.end() && rules.ExclusionOf(unit).empty())
          grant->Add(MonitorsGrantOf(unit, kit->second, host, policy,
                                     in_cdi.contains(cdi::DriversName().Qualified())));
      }
    }
    if (!grant->devices.empty() || held.contains(monitoring.resource))
      plan.offer.resources[std::string(monitoring.resource)] = {
          {{.id = "all", .grant = std::move(grant)}}, false};
  }
}

void Draft::AddTelemetry(const std::string& public_directory,
                         const std::set<std::string_view>& held) {
  if (!policy.telemetry || (node.gpus.empty() && !held.contains(config::kTelemetry))) return;
  const Grant grant{.mounts = {{kPublicDirectoryInPods, public_directory}}};
  plan.offer.resources[std::string(config::kTelemetry)] = {
      {{.id = "telemetry", .replicas = kTelemetryDevices, .grant = std::make_shared<Grant>(grant)}},
      false};
}

}  // namespace gpuward::kube
