#include "snapshot/parts.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <cstring>
#include <utility>

namespace gpuward::snapshot {
namespace {

Offset<wire::Readings> Pack(Builder& builder, const Readings& readings) {
  std::array<double, kMetricCount> values{};
  std::array<std::uint8_t, kMetricCount> missing{};
  std::size_t count = 0;
  for (std::size_t id = 0; id < kMetricCount; ++id) {
    const Reading& reading = readings[static_cast<Metric>(id)];
    if (reading) values[count++] = *reading;
    missing[id] = reading ? 0 : Code(reading.error()) + 1;
  }
  return wire::CreateReadings(builder, builder.CreateVector(values.data(), count),
                              builder.CreateVector(missing.data(), missing.size()));
}

Readings Unpack(const wire::Readings* table) {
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

Note UnpackNote(const wire::Note& table) {
  Note note{{}, snapshot::Unpack(table.text())};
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

Offset<wire::Identity> Pack(Builder& b, const Identity& identity) {
  return wire::CreateIdentity(b, Pack(b, identity.uuid), Pack(b, identity.name),
                              Pack(b, identity.pci_address), Pack(b, identity.pci_id),
                              identity.minor);
}

Identity Unpack(const wire::Identity* identity) {
  if (!identity) return {};
  return {Unpack(identity->uuid()), Unpack(identity->name()), Unpack(identity->pci_address()),
          Unpack(identity->pci_id()), identity->minor_number()};
}

Offset<wire::Attribute> Pack(Builder& b, const Attribute& attribute) {
  return wire::CreateAttribute(b, Pack(b, attribute.key), Pack(b, attribute.value));
}

Attribute Unpack(const wire::Attribute* attribute) {
  return {Unpack(attribute->key()), Unpack(attribute->value())};
}

Offset<wire::PciePath> Pack(Builder& b, const PciePath& path) {
  return wire::CreatePciePath(b, Pack(b, path.peer_uuid), Code(path.distance));
}

PciePath Unpack(const wire::PciePath* path) {
  if (!path) return {};
  return {Unpack(path->peer_uuid()), FromCode(path->distance(), PcieDistance::kUnknown)};
}

Offset<wire::Owner> Pack(Builder& b, const Owner& owner) {
  return wire::CreateOwner(b, Code(owner.kind), Pack(b, owner.id), Pack(b, owner.pod_namespace),
                           Pack(b, owner.pod_name), Pack(b, owner.container_name),
                           Pack(b, owner.container_id));
}

Owner Unpack(const wire::Owner* owner) {
  if (!owner) return {OwnerKind::kOther, ""};
  return {FromCode(owner->kind(), OwnerKind::kOther),
          Unpack(owner->id()),
          Unpack(owner->pod_namespace()),
          Unpack(owner->pod_name()),
          Unpack(owner->container_name()),
          Unpack(owner->container_id())};
}

Offset<wire::Process> Pack(Builder& b, const Process& process) {
  return wire::CreateProcess(b, process.pid, process.contexts, Pack(b, process.partition_uuid),
                             process.memory_used_bytes, process.utilization_ratio,
                             Pack(b, process.name), process.uid, Pack(b, process.user),
                             process.started_at.count(), PackAll(b, process.owners));
}

Process Unpack(const wire::Process* process) {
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

Offset<wire::Reason> Pack(Builder& b, const Reason& reason) {
  return wire::CreateReason(b, Pack(b, reason.code), Pack(b, reason.message),
                            Pack(b, reason.action), UnixNanoseconds(reason.since),
                            Code(reason.severity));
}

Reason Unpack(const wire::Reason* reason) {
  if (!reason) return {};
  return {Unpack(reason->code()), Unpack(reason->message()), Unpack(reason->action()),
          FromUnix(reason->since_unix_ns()), FromCode(reason->severity(), Health::kFailed)};
}

Offset<wire::XidCount> Pack(Builder& b, const XidCount& xid) {
  return wire::CreateXidCount(b, xid.code, xid.count);
}

XidCount Unpack(const wire::XidCount* xid) { return {xid->code(), xid->count()}; }

Offset<wire::Sample> Pack(Builder& b, const Sample& sample) {
  const auto partitions = PackEach(b, sample.partitions, [&](const Partition& p) {
    return wire::CreatePartition(b, Pack(b, p.uuid), Pack(b, p.profile), p.gpu_instance,
                                 p.compute_instance, Pack(b, p.readings), Code(p.allocation),
                                 p.render_minor, p.gpu_slices, PackAll(b, p.attributes));
  });
  const auto glimpses = PackEach(b, sample.glimpses, [&](const Glimpse& g) {
    return wire::CreateGlimpse(b, g.at.count(), Pack(b, g.partition_uuid), g.memory_used_bytes,
                               PackAll(b, g.processes));
  });
  const auto attributes = PackAll(b, sample.attributes);
  const Wiring& wiring = sample.wiring;
  const auto links = PackEach(b, wiring.links, [&](const Link& link) {
    return wire::CreateLink(b, link.to_switch, Pack(b, link.remote_pci_address), link.tile,
                            link.remote_tile, link.lanes, link.sent_bytes,
                            link.tx_bytes_per_second);
  });
  const auto paths = PackEach(b, wiring.paths, [&](const PciePath& p) { return Pack(b, p); });
  const auto tiles = PackEach(b, sample.tiles, [&](const Tile& tile) {
    return wire::CreateTile(b, Pack(b, tile.readings));
  });
  const auto engines = PackEach(b, sample.engines, [&](const Engine& e) {
    return wire::CreateEngine(b, Code(e.kind), e.instance, e.tile, e.utilization_ratio);
  });
  const auto notes = PackEach(b, sample.notes, [&](const Note& note) {
    const auto ids = PackEach(b, note.metrics, std::to_underlying<Metric>);
    return wire::CreateNote(b, ids, Pack(b, note.text));
  });
  return wire::CreateSample(b, sample.read_at.count(), Code(sample.compute_mode),
                            Pack(b, sample.readings), partitions, PackAll(b, sample.processes),
                            attributes, wiring.numa_node, Pack(b, wiring.cpus), links, paths, tiles,
                            engines, notes, sample.suspended, glimpses, sample.mean_utilization);
}

Sample Unpack(const wire::Sample* table) {
  if (!table) return {};
  Sample sample{.read_at = Elapsed(table->read_at_ns()), .readings = Unpack(table->readings())};
  if (const auto mode = table->compute_mode()) {
    sample.compute_mode = FromCode(*mode, ComputeMode::kUnknown);
  }
  sample.partitions = UnpackEach(table->partitions(), [](const wire::Partition& p) {
    return Partition{Unpack(p.uuid()),         Unpack(p.profile()),
                     p.gpu_instance(),         p.compute_instance(),
                     Unpack(p.readings()),     FromCode(p.allocation(), Allocation::kUnavailable),
                     p.render_minor(),         p.gpu_slices(),
                     UnpackAll(p.attributes())};
  });
  sample.processes = UnpackAll(table->processes());
  sample.glimpses = UnpackEach(table->glimpses(), [](const wire::Glimpse& g) {
    return Glimpse{Elapsed(g.at_ns()), Unpack(g.partition_uuid()), g.memory_used_bytes(),
                   UnpackAll(g.processes())};
  });
  sample.mean_utilization = table->mean_utilization();
  sample.attributes = UnpackAll(table->attributes());
  sample.wiring.numa_node = table->numa_node();
  sample.wiring.cpus = Unpack(table->cpus());
  sample.wiring.links = UnpackEach(table->links(), [](const wire::Link& link) {
    return Link{link.to_switch(),
                Unpack(link.remote_pci_address()),
                link.tile(),
                link.remote_tile(),
                link.lanes(),
                link.sent_bytes(),
                link.tx_bytes_per_second()};
  });
  sample.wiring.paths =
      UnpackEach(table->paths(), [](const wire::PciePath& path) { return Unpack(&path); });
  sample.tiles = UnpackEach(table->tiles(),
                            [](const wire::Tile& tile) { return Tile{Unpack(tile.readings())}; });
  sample.engines = UnpackEach(table->engines(), [](const wire::Engine& e) {
    return Engine{FromCode(e.kind(), EngineKind::kOther), e.instance(), e.tile(),
                  e.utilization_ratio()};
  });
  sample.notes = UnpackEach(table->notes(), UnpackNote);
  sample.suspended = table->suspended();
  return sample;
}

Offset<wire::Driver> Pack(Builder& b, const DriverStatus& driver) {
  return wire::CreateDriver(b, Code(driver.vendor), Code(driver.state), Pack(b, driver.version),
                            Pack(b, driver.message), Pack(b, driver.library_version),
                            Pack(b, driver.simulation));
}

DriverStatus Unpack(const wire::Driver* driver) {
  return {FromCode(driver->vendor(), Vendor::kNvidia),
          FromCode(driver->state(), DriverState::kError),
          Unpack(driver->version()),
          Unpack(driver->message()),
          Unpack(driver->library_version()),
          Unpack(driver->simulation())};
}

}  // namespace gpuward::snapshot
