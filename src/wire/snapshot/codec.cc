#include "wire/snapshot/codec.h"

#include "wire/repair_fields.h"
#include "wire/schema_format.h"

namespace gpuward::wire {
namespace {

constexpr const char* kFileIdentifier = "GPUW";
constexpr std::size_t kTypicalSize = std::size_t{32} * 1024;

/// The first field of the table `Snapshot`, which every format version has.
struct SnapshotVersion {
  std::uint16_t number = 0;
};

}  // namespace

namespace tables {

template <>
constexpr std::tuple kFields<SnapshotVersion, SchemaFormat>{&SnapshotVersion::number};
template <>
constexpr std::tuple kFields<Claim, SchemaFormat>{
    WithDefault{&Claim::owner, [] { return Owner{OwnerKind::kOther, ""}; }}, &Claim::partition_uuid,
    &Claim::memory_bytes, &Claim::utilization_ratio};
template <>
constexpr std::tuple kFields<ProcessEnergy, SchemaFormat>{
    &ProcessEnergy::pid,    &ProcessEnergy::started_at,
    &ProcessEnergy::uid,    &ProcessEnergy::partition_uuid,
    &ProcessEnergy::joules, &ProcessEnergy::split_methods};
template <>
constexpr std::tuple kFields<Gpu, SchemaFormat>{
    &Gpu::vendor, &Gpu::index,          &Gpu::ordinal,    &Gpu::identity, &Gpu::sample,
    &Gpu::health, &Gpu::reasons,        &Gpu::allocation, &Gpu::notices,  &Gpu::xids,
    &Gpu::claims, &Gpu::process_energy, &Gpu::checks};
template <>
constexpr std::tuple kFields<AgentInfo, SchemaFormat>{&AgentInfo::pid,
                                                      &AgentInfo::version,
                                                      &AgentInfo::url,
                                                      &AgentInfo::fingerprint,
                                                      &AgentInfo::warnings,
                                                      &AgentInfo::config_file,
                                                      &AgentInfo::config_error,
                                                      &AgentInfo::nvml_library,
                                                      &AgentInfo::sysroot,
                                                      &AgentInfo::pid_namespace,
                                                      &AgentInfo::store_error,
                                                      &AgentInfo::kernel_log_error,
                                                      &AgentInfo::pci_scan_error,
                                                      &AgentInfo::cuda_library,
                                                      &AgentInfo::opencl_library,
                                                      &AgentInfo::diagnose_after};
template <>
constexpr std::tuple kFields<NetworkPort, SchemaFormat>{&NetworkPort::name, &NetworkPort::active};
template <>
constexpr std::tuple kFields<Node, SchemaFormat>{[](const Node&) { return kFormatVersion; },
                                                 &Node::name,
                                                 &Node::source,
                                                 &Node::simulation,
                                                 &Node::ready,
                                                 &Node::time,
                                                 &Node::boot_id,
                                                 &Node::taken_at,
                                                 &Node::max_age,
                                                 &Node::drivers,
                                                 &Node::gpus,
                                                 &Node::processes_shown,
                                                 &Node::agent,
                                                 &Node::findings,
                                                 &Node::network_ports,
                                                 &Node::checks,
                                                 &Node::drain,
                                                 &Node::repairs};

}  // namespace tables

std::string Encode(const Node& node) {
  return tables::TableWriter<tables::SchemaFormat>(kTypicalSize).Finish(node, kFileIdentifier);
}

Result<Node> Decode(std::string_view bytes) {
  tables::TableReader<tables::SchemaFormat> reader(bytes);
  SnapshotVersion version;
  const bool has_version = reader.Root(version, kFileIdentifier);
  if (has_version && version.number != kFormatVersion) {
    return Fail(fmt::format("the snapshot has format version {}, which this release cannot read",
                            version.number));
  }
  Node node;
  if (!has_version || !reader.Root(node)) return Fail("the snapshot is damaged");
  return node;
}

}  // namespace gpuward::wire
