#include "wire/snapshot/parts.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <cstring>
#include <utility>

namespace gpuward::wire {
namespace {

Offset<fb::Readings> Pack(Builder& builder, const Readings& readings) {
  std::array<double, kMetricCount> values{};
  std::array<std::uint8_t, kMetricCount> missing{};
  std::size_t count = 0;
  for (std::size_t id = 0; id < kMetricCount; ++id) {
    const Reading& reading = readings[static_cast<Metric>(id)];
    if (reading) values[count++] = *reading;
    missing[id] = reading ? 0 : Code(reading.error()) + 1;
  }
  return fb::CreateReadings(builder, builder.CreateVector(values.data(), count),
                            builder.CreateVector(missing.data(), missing.size()));
}

Readings Unpack(const fb::Readings* table) {
  Readings readings;
  if (!table || !table->values() || !table->missing()) return readings;
  const auto known = std::min<std::size_t>(kMetricCount, table->missing()->size());
  for (std::size_t id = 0, next = 0; id < known; ++id) {
    const std::uint8_t code = table->missing()->Data()[id];
    double value = NAN;  // Copied, because the verifier does not check a vector's alignment.
    if (code == 0 && next < table->values()->size()) {
      std::memcpy(&value, table->values()->Data() + next++ * sizeof value, sizeof value);
    }
    readings[static_cast<Metric>(id)] =
        std::isfinite(value)
            ? value
            : Absent(FromCode(static_cast<std::uint8_t>(code - 1), Missing::kError));
  }
  return readings;
}

MetricNote UnpackNote(const fb::Note& table) {
  MetricNote note{{}, wire::Unpack(table.text())};
  if (!table.metrics() || !Budget::Spend(table.metrics()->size() * sizeof(Metric))) return note;
  for (const std::uint16_t id : *table.metrics()) {
    if (id < kMetricCount) note.metrics.push_back(static_cast<Metric>(id));
  }
  return note;
}

}  // namespace

Offset<flatbuffers::String> Pack(Builder& builder, const std::string& text) {
  return text.empty() ? 0 : builder.CreateString(text);
}

std::string Unpack(const flatbuffers::String* text) {
  return text && Budget::Spend(text->size()) ? text->str() : "";
}

Offset<fb::Identity> Pack(Builder& b, const Identity& identity) {
  return fb::CreateIdentity(b, Pack(b, identity.uuid), Pack(b, identity.name),
                            Pack(b, identity.pci_address), Pack(b, identity.pci_id),
                            identity.minor);
}

Identity Unpack(const fb::Identity* identity) {
  if (!identity) return {};
  return {Unpack(identity->uuid()), Unpack(identity->name()), Unpack(identity->pci_address()),
          Unpack(identity->pci_id()), identity->minor_number()};
}

Offset<fb::Attribute> Pack(Builder& b, const Attribute& attribute) {
  return fb::CreateAttribute(b, Pack(b, attribute.key), Pack(b, attribute.value));
}

Attribute Unpack(const fb::Attribute* attribute) {
  return {Unpack(attribute->key()), Unpack(attribute->value())};
}

Offset<fb::PciePath> Pack(Builder& b, const PciePath& path) {
  return fb::CreatePciePath(b, Pack(b, path.peer_uuid), Code(path.distance));
}

PciePath Unpack(const fb::PciePath* path) {
  if (!path) return {};
  return {Unpack(path->peer_uuid()), FromCode(path->distance(), PcieDistance::kUnknown)};
}

Offset<fb::Owner> Pack(Builder& b, const Owner& owner) {
  return fb::CreateOwner(b, Code(owner.kind), Pack(b, owner.id), Pack(b, owner.pod_namespace),
                         Pack(b, owner.pod_name), Pack(b, owner.container_name),
                         Pack(b, owner.container_id));
}

Owner Unpack(const fb::Owner* owner) {
  if (!owner) return {OwnerKind::kOther, ""};
  return {FromCode(owner->kind(), OwnerKind::kOther),
          Unpack(owner->id()),
          Unpack(owner->pod_namespace()),
          Unpack(owner->pod_name()),
          Unpack(owner->container_name()),
          Unpack(owner->container_id())};
}

Offset<fb::Process> Pack(Builder& b, const Process& process) {
  return fb::CreateProcess(b, process.pid, process.contexts, Pack(b, process.partition_uuid),
                           process.memory_used_bytes, process.utilization_ratio,
                           Pack(b, process.name), process.uid, Pack(b, process.user),
                           process.started_at.count(), PackAll(b, process.owners));
}

Process Unpack(const fb::Process* process) {
  return {process->pid(),
          process->contexts(),
          Unpack(process->partition_uuid()),
          process->memory_used_bytes(),
          process->utilization_ratio(),
          Unpack(process->name()),
          process->uid(),
          Unpack(process->user()),
          Elapsed(process->started_at_ns()),
          UnpackAll(process->owners())};
}

Offset<fb::Reason> Pack(Builder& b, const HealthReason& reason) {
  return fb::CreateReason(b, Pack(b, reason.code), Pack(b, reason.message), Pack(b, reason.action),
                          UnixNanoseconds(reason.since), Code(reason.severity));
}

HealthReason Unpack(const fb::Reason* reason) {
  if (!reason) return {};
  return {Unpack(reason->code()), Unpack(reason->message()), Unpack(reason->action()),
          FromUnix(reason->since_unix_ns()), FromCode(reason->severity(), Health::kFailed)};
}

Offset<fb::XidCount> Pack(Builder& b, const XidCount& xid) {
  return fb::CreateXidCount(b, xid.code, xid.count);
}

XidCount Unpack(const fb::XidCount* xid) { return {xid->code(), xid->count()}; }

Offset<fb::Sample> Pack(Builder& b, const Sample& sample) {
  const auto partitions = PackEach(b, sample.partitions, [&](const Partition& p) {
    return fb::CreatePartition(b, Pack(b, p.uuid), Pack(b, p.profile), p.gpu_instance,
                               p.compute_instance, Pack(b, p.readings), Code(p.allocation),
                               p.render_minor, p.gpu_slices, PackAll(b, p.attributes));
  });
  const auto memory_samples = PackEach(b, sample.memory_samples, [&](const MemorySample& g) {
    return fb::CreateGlimpse(b, g.at.count(), Pack(b, g.partition_uuid), g.memory_used_bytes,
                             PackAll(b, g.processes));
  });
  const auto attributes = PackAll(b, sample.attributes);
  const GpuTopology& wiring = sample.wiring;
  const auto links = PackEach(b, wiring.links, [&](const Link& link) {
    return fb::CreateLink(b, link.to_switch, Pack(b, link.remote_pci_address), link.tile,
                          link.remote_tile, link.lanes, link.sent_bytes, link.tx_bytes_per_second);
  });
  const auto paths = PackEach(b, wiring.paths, [&](const PciePath& p) { return Pack(b, p); });
  const auto tiles = PackEach(
      b, sample.tiles, [&](const Tile& tile) { return fb::CreateTile(b, Pack(b, tile.readings)); });
  const auto engines = PackEach(b, sample.engines, [&](const Engine& e) {
    return fb::CreateEngine(b, Code(e.kind), e.instance, e.tile, e.utilization_ratio);
  });
  const auto notes = PackEach(b, sample.notes, [&](const MetricNote& note) {
    const auto ids = PackEach(b, note.metrics, std::to_underlying<Metric>);
    return fb::CreateNote(b, ids, Pack(b, note.text));
  });
  return fb::CreateSample(
      b, sample.read_at.count(), Code(sample.compute_mode), Pack(b, sample.readings), partitions,
      PackAll(b, sample.processes), attributes, wiring.numa_node, Pack(b, wiring.cpus), links,
      paths, tiles, engines, notes, sample.suspended, memory_samples, sample.mean_utilization);
}

Sample Unpack(const fb::Sample* table) {
  if (!table) return {};
  Sample sample{.read_at = Elapsed(table->read_at_ns()), .readings = Unpack(table->readings())};
  if (const auto mode = table->compute_mode()) {
    sample.compute_mode = FromCode(*mode, ComputeMode::kUnknown);
  }
  sample.partitions = UnpackEach(table->partitions(), [](const fb::Partition& p) {
    return Partition{Unpack(p.uuid()),         Unpack(p.profile()),
                     p.gpu_instance(),         p.compute_instance(),
                     Unpack(p.readings()),     FromCode(p.allocation(), Allocation::kUnavailable),
                     p.render_minor(),         p.gpu_slices(),
                     UnpackAll(p.attributes())};
  });
  sample.processes = UnpackAll(table->processes());
  sample.memory_samples = UnpackEach(table->glimpses(), [](const fb::Glimpse& g) {
    return MemorySample{Elapsed(g.at_ns()), Unpack(g.partition_uuid()), g.memory_used_bytes(),
                        UnpackAll(g.processes())};
  });
  sample.mean_utilization = table->mean_utilization();
  sample.attributes = UnpackAll(table->attributes());
  sample.wiring.numa_node = table->numa_node();
  sample.wiring.cpus = Unpack(table->cpus());
  sample.wiring.links = UnpackEach(table->links(), [](const fb::Link& link) {
    return Link{link.to_switch(),
                Unpack(link.remote_pci_address()),
                link.tile(),
                link.remote_tile(),
                link.lanes(),
                link.sent_bytes(),
                link.tx_bytes_per_second()};
  });
  sample.wiring.paths =
      UnpackEach(table->paths(), [](const fb::PciePath& path) { return Unpack(&path); });
  sample.tiles = UnpackEach(table->tiles(),
                            [](const fb::Tile& tile) { return Tile{Unpack(tile.readings())}; });
  sample.engines = UnpackEach(table->engines(), [](const fb::Engine& e) {
    return Engine{FromCode(e.kind(), EngineKind::kOther), e.instance(), e.tile(),
                  e.utilization_ratio()};
  });
  sample.notes = UnpackEach(table->notes(), UnpackNote);
  sample.suspended = table->suspended();
  return sample;
}

Offset<fb::Driver> Pack(Builder& b, const DriverStatus& driver) {
  return fb::CreateDriver(b, Code(driver.vendor), Code(driver.state), Pack(b, driver.version),
                          Pack(b, driver.message), Pack(b, driver.library_version),
                          Pack(b, driver.simulation));
}

DriverStatus Unpack(const fb::Driver* driver) {
  return {FromCode(driver->vendor(), Vendor{}),
          FromCode(driver->state(), DriverState::kError),
          Unpack(driver->version()),
          Unpack(driver->message()),
          Unpack(driver->library_version()),
          Unpack(driver->simulation())};
}

}  // namespace gpuward::wire
