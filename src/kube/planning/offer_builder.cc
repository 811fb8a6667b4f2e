#include "kube/planning/offer_builder.h"

#include <algorithm>

#include "kube/cdi/specs.h"
#include "kube/dra/description.h"
#include "kube/plugin/messages.h"
#include "kube/volcano/resources.h"
#include "model/affinity.h"

namespace gpuward::kube {
namespace {

constexpr int kTelemetryDevices = 512;  // This is more containers than a node runs.
constexpr const char* kPublicDirectoryInPods = "/run/gpuward/public";

std::vector<std::string> HoldersOf(const DeviceRef& device, const PodAllocations& allocations) {
  std::set<std::string> holders;
  for (const PodAllocation& allocation : allocations.all) {
    const Owner& pod = allocation.pod;
    if (!allocation.presumed && DevicesOverlap(allocation.device, device))
      holders.insert(fmt::format("{}/{}/{}", pod.pod_namespace, pod.pod_name, pod.container_name));
  }
  return {holders.begin(), holders.end()};
}

OfferedDevice MakeOfferedDevice(const ResourceAssignment& assignment, const OfferBuilder& builder) {
  const DeviceRef& device = assignment.device;
  const DeviceFiles& files = builder.files_by_uuid.at(device.Uuid());
  const bool by_dra = assignment.resource == kDraResource;
  const bool in_cdi = builder.in_cdi.contains(by_dra ? cdi::DraNamesOf(device).front()
                                                     : cdi::NameOf(device, files).Qualified());
  const VendorSupport& support = SupportFor(device.gpu->vendor);
  const ContainerAccess access =
      support.container_access({device, files, builder.host, builder.policy, in_cdi});
  OfferedDevice offered{.id = by_dra ? DraNameOf(device) : files.id,
                        .id_style = by_dra ? OfferedDevice::IdStyle::kPlain : support.id_style,
                        .replicas = assignment.replicas,
                        .one_per_container = assignment.one_per_container,
                        .why_unhealthy = builder.why_health_unknown.empty()
                                             ? WhyUnhealthy(*device.gpu)
                                             : builder.why_health_unknown,
                        .numa_node = device.gpu->sample.topology.numa_node,
                        .gpu = static_cast<std::size_t>(device.gpu - builder.node.gpus.data()),
                        .edits = std::make_shared<ContainerEdits>(access.edits)};
  const bool runtime_creates_files = !by_dra && access.runtime_creates_files;
  if (offered.why_unhealthy.empty() && !files.missing.empty() && !runtime_creates_files) {
    offered.why_unhealthy = "missing its device file " + files.missing;
    builder.plan.warnings.push_back(fmt::format("{} is unhealthy, because the host has no {}",
                                                NameInMessages(device), files.missing));
  }
  if (offered.why_unhealthy.empty() && !in_cdi && (by_dra || access.needs_cdi))
    offered.why_unhealthy = "missing the CDI spec that pods need";
  return offered;
}

/// Returns why the device cannot be added to the resource, or an empty string if it can.
std::string WhyItCannotBeListed(const OfferedDevice& offered, const OfferedResource& resource) {
  // A new card can get the number of a card that was removed.
  if (std::ranges::count(resource.devices, offered.id, &OfferedDevice::id) > 0)
    return "another GPU now has the same device ID";
  if (messages::MaxListBytes(resource) + messages::MaxListBytes({{offered}}) >
      messages::kMaxMessageBytes)
    return "the device list would be larger than kubelet's limit of 4 MiB; set fewer replicas";
  return {};
}

void AddVgpus(std::span<const ListedDevice> gpus, NodePlan& plan) {
  const Result<std::string> registered = volcano::AddResources(gpus, plan.offer);
  plan.vgpu_register = registered.value_or("");
  if (!registered)
    plan.warnings.push_back("no vGPU is offered: " + MessageWithHint(registered.error()));
  for (DeviceStatus& status : plan.devices) {
    if (status.resource != kVolcanoResource) continue;
    status.resource = registered ? plan.offer.volcano.count_name : "";
    status.replicas = plan.offer.volcano.split_count;
    if (!registered)
      status = {.name = status.name,
                .uuid = status.uuid,
                .why_not_offered = registered.error().message,
                .holders = status.holders};
  }
}

/// A device that a claim holds stays in the offer, so that the claim can be prepared again.
void AddDraDevices(std::span<const ListedDevice> listed, const OfferBuilder& builder) {
  std::map<std::string, DraDevice>& devices = builder.plan.offer.dra;
  const auto add = [&](const DeviceRef& device) -> DraDevice& {
    DraDevice& entry =
        devices.try_emplace(DraNameOf(device), DraDevice{.why_not_offered = "no longer offered"})
            .first->second;
    if (const auto names = cdi::DraNamesOf(device); builder.in_cdi.contains(names.front()))
      entry.cdi_devices = names;
    return entry;
  };
  for (const auto& [device, offered] : listed) {
    DraDevice& entry = add(device);
    entry.why_not_offered = offered.why_unhealthy;
    if (offered.why_unhealthy.empty())
      entry.description =
          dra::Describe(builder.node, device, builder.files_by_uuid.at(device.Uuid()));
  }
  for (const PodAllocation& allocation : builder.allocations.all) {
    if (!allocation.claim.empty() && allocation.deleted_partition.empty())
      add(allocation.device).claims.insert(allocation.claim);
  }
}

ContainerEdits MonitoringEditsOf(const DeviceOnHost& target) {
  ContainerEdits edits{target.files.nodes};
  edits.Add({target.files.for_monitors});
  if (const auto add = SupportFor(target.device.gpu->vendor).add_monitoring_edits)
    add(edits, target);
  return edits;
}

bool Monitors(const config::MonitoringResource& monitoring, const Gpu& gpu) {
  return gpu.health != Health::kLost && !HasVirtualFunctions(gpu) &&
         monitoring.vendor.value_or(gpu.vendor) == gpu.vendor &&
         (monitoring.kernel_driver.empty() ||
          monitoring.kernel_driver == AttributeOf(gpu, "kernel_driver"));
}

}  // namespace

void OfferBuilder::AddGpus(std::span<const ResourceAssignment> assignments, ReofferGuard& guard,
                           std::chrono::nanoseconds now) {
  std::map<std::string, std::vector<ListedDevice>, std::less<>> by_resource;
  plan.offer.affinity = AffinitiesOf(node.gpus);
  plan.offer.placement = policy.placement.value_or(config::ReplicaPlacement::kSpread);
  for (const ResourceAssignment& assignment : assignments) {
    const DeviceRef& device = assignment.device;
    DeviceStatus& status =
        plan.devices.emplace_back(DeviceStatus{.name = NameInMessages(device),
                                               .uuid = device.Uuid(),
                                               .why_not_offered = assignment.why_not_offered,
                                               .holders = HoldersOf(device, allocations)});
    if (!assignment.IsAssigned()) continue;
    const bool by_plugin =
        assignment.resource != kVolcanoResource && assignment.resource != kDraResource;
    OfferedResource unlisted;
    OfferedResource& resource = by_plugin ? plan.offer.resources[assignment.resource] : unlisted;
    std::vector<ListedDevice>& listed = by_resource[assignment.resource];
    OfferedDevice offered = MakeOfferedDevice(assignment, *this);
    status.why_not_offered = WhyItCannotBeListed(offered, resource);
    if (status.why_not_offered.empty())
      status.why_not_offered = guard.Admit(assignment, offered, allocations, now);
    if (!status.why_not_offered.empty()) {
      if (status.why_not_offered != ReofferGuard::kAwaitsKubelet)
        plan.warnings.push_back(fmt::format("{} is withheld from {}: {}",
                                            NameInMessages({device.gpu}), assignment.resource,
                                            status.why_not_offered));
      continue;
    }
    status.resource = assignment.resource;
    status.id = offered.id;
    status.replicas = offered.replicas;
    status.why_unhealthy = offered.why_unhealthy;
    resource.devices.push_back(offered);
    listed.push_back({device, std::move(offered)});
  }
  plan.offer.volcano = policy.volcano;
  if (const auto vgpus = by_resource.find(kVolcanoResource); vgpus != by_resource.end())
    AddVgpus(vgpus->second, plan);
  AddDraDevices(by_resource[std::string(kDraResource)], *this);
}

void OfferBuilder::AddMonitoring(const OfferRules& rules, const VendorPlugins& vendor_plugins,
                                 const std::set<std::string_view>& held) {
  for (const config::MonitoringResource& monitoring : policy.monitoring) {
    if (monitoring.vendor && vendor_plugins.contains(*monitoring.vendor)) continue;
    auto edits = std::make_shared<ContainerEdits>();
    for (const Gpu& gpu : node.gpus) {
      for (const DeviceRef& device :
           Monitors(monitoring, gpu) ? PartitionsAndGpu(gpu) : std::vector<DeviceRef>()) {
        const auto files = files_by_uuid.find(device.Uuid());
        if (files != files_by_uuid.end() && rules.ExclusionOf(device).empty())
          edits->Add(MonitoringEditsOf({device, files->second, host, policy,
                                        in_cdi.contains(NvidiaDriverCdiName().Qualified())}));
      }
    }
    if (!edits->devices.empty() || held.contains(monitoring.resource))
      plan.offer.resources[std::string(monitoring.resource)] = {
          {{.id = "all", .edits = std::move(edits)}}, false};
  }
}

void OfferBuilder::AddTelemetry(const std::string& public_directory,
                                const std::set<std::string_view>& held) {
  if (!policy.telemetry || (node.gpus.empty() && !held.contains(config::kTelemetryResource)))
    return;
  const ContainerEdits edits{.mounts = {{kPublicDirectoryInPods, public_directory}}};
  plan.offer.resources[std::string(config::kTelemetryResource)] = {
      {{.id = "telemetry",
        .replicas = kTelemetryDevices,
        .edits = std::make_shared<ContainerEdits>(edits)}},
      false};
}

}  // namespace gpuward::kube
