#include "api/gpu_documents.h"

#include <algorithm>

#include "api/drain_document.h"
#include "base/time/clock.h"
#include "control/node_text.h"
#include "model/catalogue/catalogue.h"
#include "model/device_ref.h"
#include "model/holder_text.h"
#include "model/topology.h"

namespace gpuward::api {
namespace {

void WriteReadings(JsonWriter& json, const Readings& readings, DeviceLevel level) {
  json.Key("metrics").Object([&] {
    for (const MetricInfo& metric : Catalogue()) {
      const Reading& reading = readings[metric.id];
      if (reading && metric.AppliesTo(level)) json.Field(metric.key, *reading);
    }
  });
  json.Key("missing").Object([&] {
    for (const MetricInfo& metric : Catalogue()) {
      const Reading& reading = readings[metric.id];
      if (!reading && metric.AppliesTo(level)) json.Field(metric.key, EnumName(reading.error()));
    }
  });
}

void WriteReason(JsonWriter& json, const HealthReason& reason) {
  json.Field("code", reason.code);
  json.Field("severity", EnumName(reason.severity));
  json.Field("message", reason.message);
  json.Field("since", FormatTime(reason.since));
  json.Field("action", reason.action);
}

void WriteOwner(JsonWriter& json, const Owner& owner) {
  json.Field("kind", EnumName(owner.kind));
  json.Field("id", owner.id);
  if (owner.kind != OwnerKind::kPod) return;
  json.Key("namespace").TextOrNull(owner.pod_namespace);
  json.Key("name").TextOrNull(owner.pod_name);
  json.Key("container").TextOrNull(owner.container_name);
  json.Key("container_id").TextOrNull(owner.container_id);
}

void WritePartition(JsonWriter& json, const Node& node, DeviceRef device) {
  const Partition& partition = *device.partition;
  json.Field("uuid", partition.uuid);
  json.Key("profile").TextOrNull(partition.profile);
  json.Field("gpu_instance", partition.gpu_instance);
  json.Field("compute_instance", partition.compute_instance);
  json.Field("health", EnumName(device.gpu->health));
  json.Field("allocation", EnumName(partition.allocation));
  json.Field("state", StateOf(partition.allocation, node.drain));
  WriteReadings(json, partition.readings, DeviceLevel::kPartition);
}

void WriteCurrentRepair(JsonWriter& json, const Node& node, const Gpu& gpu) {
  json.Key("repair");
  const auto repair = std::ranges::find(node.repairs, gpu.identity.uuid, &Repair::uuid);
  if (repair == node.repairs.end() || repair->HasEnded()) {
    json.Null();
    return;
  }
  json.Object([&] {
    json.Field("id", repair->id);
    json.Field("remedy", EnumName(repair->remedy));
    json.Field("step", EnumName(repair->step));
    json.Field("step_since", FormatTime(repair->step_since));
    json.Key("message").TextOrNull(repair->message);
    json.Key("action").TextOrNull(repair->action);
  });
}

void WriteGpu(JsonWriter& json, const Node& node, const Gpu& gpu, std::chrono::nanoseconds now) {
  const Sample& sample = gpu.sample;
  WriteIdentity(json, gpu);
  json.Key("pci_id").TextOrNull(gpu.identity.pci_id);
  json.Field("minor", gpu.identity.minor);
  json.Field("numa_node", sample.topology.numa_node);
  json.Key("attributes").Object([&] {
    for (const Attribute& attribute : sample.attributes) json.Field(attribute.key, attribute.value);
  });
  json.Field("age_seconds", AgeOf(gpu, now));
  WriteHealth(json, gpu);
  json.Key("compute_mode").TextOrNull(sample.compute_mode ? EnumName(*sample.compute_mode) : "");
  json.Field("allocation", EnumName(gpu.allocation));
  json.Field("state", StateOf(gpu.allocation, node.drain));
  WriteCurrentRepair(json, node, gpu);
  json.Key("claims").Objects(gpu.claims, [&](const Claim& claim) {
    json.Key("owner").Object([&] { WriteOwner(json, claim.owner); });
    json.Field("label", ShowOwner(claim.owner));
    json.Key("partition_uuid").TextOrNull(claim.partition_uuid);
    json.Field("memory_share_bytes", claim.memory_bytes);
    json.Field("utilization_share_ratio", claim.utilization_ratio);
  });
  json.Field("suspended", sample.suspended);
  WriteReadings(json, sample.readings, DeviceLevel::kGpu);
  json.Key("engines").Objects(sample.engines, [&](const Engine& engine) {
    json.Field("kind", EnumName(engine.kind));
    json.Field("instance", engine.instance);
    json.Field("tile", engine.tile);
    json.Field(InfoOf(Metric::kUtilization).key, engine.utilization_ratio);
  });
  json.Key("tiles").Objects(sample.tiles, [&](const Tile& tile) {
    json.Field("tile", &tile - sample.tiles.data());
    WriteReadings(json, tile.readings, DeviceLevel::kTile);
  });
  json.Key("partitions").Objects(sample.partitions, [&](const Partition& p) {
    WritePartition(json, node, {&gpu, &p});
  });
  json.Key("processes").Objects(sample.processes, [&](const Process& p) {
    WriteRunningProcess(json, {&gpu, &p}, node.taken_at);
  });
}

void WritePeer(JsonWriter& json, const Gpu& gpu, const Gpu& peer) {
  const GpuConnection connection = ConnectionBetween(gpu, peer);
  json.Field("index", peer.index);
  json.Field("uuid", peer.identity.uuid);
  json.Field("pcie", EnumName(connection.pcie));
  json.Field("links", connection.links);
  json.Field("through_switch", connection.switched);
}

}  // namespace

void WriteHeading(JsonWriter& json, const Node& node) {
  json.Field("node", node.name);
  json.Field("source", EnumName(node.source));
  json.Field("simulated", !node.simulation.empty());
  json.Field("time", FormatTime(node.time));
}

void WriteIdentity(JsonWriter& json, const Gpu& gpu) {
  json.Field("index", gpu.index);
  json.Field("uuid", gpu.identity.uuid);
  json.Field("vendor", EnumName(gpu.vendor));
  json.Key("name").TextOrNull(gpu.identity.name);
  json.Key("pci_address").TextOrNull(gpu.identity.pci_address);
}

void WriteHealth(JsonWriter& json, const Gpu& gpu) {
  json.Field("health", EnumName(gpu.health));
  json.Key("reasons").Objects(gpu.reasons, [&](const HealthReason& r) { WriteReason(json, r); });
  json.Key("notices").Objects(gpu.notices, [&](const HealthReason& r) { WriteReason(json, r); });
}

void WriteNodeHealth(JsonWriter& json, const Node& node) {
  json.Field("node_health", EnumName(HealthOfNodeItself(node)));
  WriteNodeFindings(json, node.findings);
  WriteDrain(json, node.drain, node.name);
  json.Key("network_ports").Objects(node.network_ports, [&](const NetworkPort& port) {
    json.Field("name", port.name);
    json.Field("active", port.active);
  });
}

void WriteNodeFindings(JsonWriter& json, std::span<const HealthReason> findings) {
  json.Key("node_findings").Objects(findings, [&](const HealthReason& r) { WriteReason(json, r); });
}

void WriteProcess(JsonWriter& json, const Process& process) {
  json.Field("pid", process.pid);
  json.Key("name").TextOrNull(process.name);
  json.Key("user").TextOrNull(process.user);
  json.Field("uid", process.uid);
  json.Key("contexts").Array(kAllValues<ContextKind>, [&](ContextKind kind) {
    if (process.Has(kind)) json.Value(EnumName(kind));
  });
  json.Key("partition_uuid").TextOrNull(process.partition_uuid);
  json.Field("memory_used_bytes", process.memory_used_bytes);
  json.Field("utilization_ratio", process.utilization_ratio);
  json.Key("owners").Objects(process.owners, [&](const Owner& o) { WriteOwner(json, o); });
  json.Key("owner_labels").Array(process.owners, [&](const Owner& o) { json.Value(ShowOwner(o)); });
}

void WriteRunningProcess(JsonWriter& json, ProcessOnGpu entry, std::chrono::nanoseconds now) {
  const auto rounded = [](std::chrono::nanoseconds time) {
    return Seconds(std::chrono::round<std::chrono::milliseconds>(time));
  };
  const std::optional<IdleTime> idle = IdleTimeOf(entry);
  WriteProcess(json, *entry.process);
  json.Field("age_seconds", AgeOf(*entry.process, now).transform(rounded));
  json.Field("idle_seconds", idle ? std::optional(rounded(idle->duration)) : std::nullopt);
  json.Field("idle_is_lower_bound", idle && idle->is_lower_bound);
  json.Field("cpu_cores", entry.process->cpu_cores);
}

void WriteHolders(JsonWriter& json, const std::vector<GpuHolder>* holders) {
  json.Key("holders");
  if (!holders) {
    json.Null();
    return;
  }
  json.Objects(*holders, [&](const GpuHolder& holder) {
    json.Field("kind", holder.kind.transform(EnumName<OwnerKind>).value_or("user"));
    json.Key("id").TextOrNull(holder.id);
    json.Key("account").TextOrNull(holder.account);
    json.Key("namespace").TextOrNull(holder.pod_namespace);
    json.Key("user").TextOrNull(holder.user);
    json.Field("claimed", holder.claimed);
    json.Field("label", ShowHolderWithUser(holder));
  });
}

std::string GpusJson(const Node& node, std::chrono::nanoseconds now, const HoldersByUuid* holders) {
  return JsonObject([&](JsonWriter& json) {
    WriteHeading(json, node);
    json.Field("processes_shown", EnumName(node.processes_shown));
    json.Key("drivers").Objects(node.drivers, [&](const DriverStatus& driver) {
      json.Field("vendor", EnumName(driver.vendor));
      json.Field("state", EnumName(driver.state));
      json.Field("version", driver.version);
      json.Field("message", driver.message);
    });
    WriteNodeHealth(json, node);
    json.Key("gpus").Objects(node.gpus, [&](const Gpu& gpu) {
      WriteGpu(json, node, gpu, now);
      if (!holders) return;
      const auto found = holders->find(gpu.identity.uuid);
      WriteHolders(json, found == holders->end() ? nullptr : &found->second);
    });
  });
}

std::string TopologyJson(const Node& node) {
  return JsonObject([&](JsonWriter& json) {
    WriteHeading(json, node);
    json.Key("gpus").Objects(node.gpus, [&](const Gpu& gpu) {
      WriteIdentity(json, gpu);
      json.Field("numa_node", gpu.sample.topology.numa_node);
      json.Key("cpus").TextOrNull(gpu.sample.topology.cpus);
      json.Key("peers").Array(node.gpus, [&](const Gpu& peer) {
        if (&peer != &gpu) json.Object([&] { WritePeer(json, gpu, peer); });
      });
    });
  });
}

}  // namespace gpuward::api
