#include "wire/snapshot/codec.h"

#include <algorithm>

#include "wire/snapshot/parts.h"

namespace gpuward::wire {
namespace {

constexpr std::size_t kDefaultSize = std::size_t{32} * 1024;

Offset<fb::Gpu> PackGpu(Builder& b, const Gpu& gpu) {
  const auto claims = PackEach(b, gpu.claims, [&](const Claim& claim) {
    return fb::CreateClaim(b, Pack(b, claim.owner), Pack(b, claim.partition_uuid),
                           claim.memory_bytes, claim.utilization_ratio);
  });
  const auto pack_energy = [&](const ProcessEnergy& count) {
    return fb::CreateProcessEnergy(b, count.pid, count.started_at.count(), count.uid,
                                   Pack(b, count.partition_uuid), count.joules,
                                   count.split_methods);
  };
  const auto energy = gpu.process_energy.empty() ? 0 : PackEach(b, gpu.process_energy, pack_energy);
  return fb::CreateGpu(b, Code(gpu.vendor), gpu.index, gpu.ordinal, Pack(b, gpu.identity),
                       Pack(b, gpu.sample), Code(gpu.health), PackAll(b, gpu.reasons),
                       Code(gpu.allocation), PackAll(b, gpu.notices), PackAll(b, gpu.xids), claims,
                       energy);
}

Gpu UnpackGpu(const fb::Gpu& gpu) {
  return {.vendor = FromCode(gpu.vendor(), Vendor{}),
          .index = gpu.index(),
          .ordinal = gpu.ordinal(),
          .identity = Unpack(gpu.identity()),
          .sample = Unpack(gpu.sample()),
          .health = FromCode(gpu.health(), Health::kFailed),
          .reasons = UnpackAll(gpu.reasons()),
          .allocation = FromCode(gpu.allocation(), Allocation::kUnavailable),
          .notices = UnpackAll(gpu.notices()),
          .xids = UnpackAll(gpu.xids()),
          .claims = UnpackEach(gpu.claims(),
                               [](const fb::Claim& claim) {
                                 return Claim{Unpack(claim.owner()), Unpack(claim.partition_uuid()),
                                              claim.memory_bytes(), claim.utilization_ratio()};
                               }),
          .process_energy = UnpackEach(gpu.process_energy(), [](const fb::ProcessEnergy& count) {
            return ProcessEnergy{count.pid(),    Elapsed(count.started_at_ns()),
                                 count.uid(),    Unpack(count.partition_uuid()),
                                 count.joules(), count.divisions()};
          })};
}

Offset<fb::Agent> PackAgent(Builder& b, const AgentInfo& agent) {
  return fb::CreateAgent(
      b, agent.pid, Pack(b, agent.version), Pack(b, agent.url), Pack(b, agent.fingerprint),
      b.CreateVectorOfStrings(agent.warnings), Pack(b, agent.config_file),
      Pack(b, agent.config_error), Pack(b, agent.nvml_library), Pack(b, agent.sysroot),
      Pack(b, agent.pid_namespace), Pack(b, agent.store_error), Pack(b, agent.kernel_log_error));
}

AgentInfo UnpackAgent(const fb::Agent* agent) {
  if (!agent) return {};
  return {agent->pid(),
          Unpack(agent->version()),
          Unpack(agent->url()),
          Unpack(agent->fingerprint()),
          UnpackAll(agent->warnings()),
          Unpack(agent->config_file()),
          Unpack(agent->config_error()),
          Unpack(agent->nvml_library()),
          Unpack(agent->sysroot()),
          Unpack(agent->pid_namespace()),
          Unpack(agent->store_error()),
          Unpack(agent->kernel_log_error())};
}

Node UnpackNode(const fb::Snapshot& root) {
  return Node{.name = Unpack(root.node()),
              .source = FromCode(root.source(), Source::kAgent),
              .simulation = Unpack(root.simulation()),
              .ready = root.ready(),
              .time = FromUnix(root.time_unix_ns()),
              .boot_id = Unpack(root.boot_id()),
              .taken_at = Elapsed(root.taken_at_ns()),
              .max_age = Elapsed(root.max_age_ns()),
              .drivers = UnpackAll(root.drivers()),
              .gpus = UnpackEach(root.gpus(), UnpackGpu),
              .processes_shown = FromCode(root.processes_shown(), Visibility::kNone),
              .agent = UnpackAgent(root.agent())};
}

}  // namespace

std::string Encode(const Node& node) {
  Builder b(kDefaultSize);
  const auto drivers = PackAll(b, node.drivers);
  const auto gpus = PackEach(b, node.gpus, [&](const Gpu& gpu) { return PackGpu(b, gpu); });
  fb::FinishSnapshotBuffer(
      b, fb::CreateSnapshot(b, kFormatVersion, Pack(b, node.name), Code(node.source),
                            Pack(b, node.simulation), node.ready, UnixNanoseconds(node.time),
                            Pack(b, node.boot_id), node.taken_at.count(), node.max_age.count(),
                            drivers, gpus, Code(node.processes_shown), PackAgent(b, node.agent)));
  return BytesOf(b);
}

std::expected<Node, std::string> Decode(std::string_view bytes) {
  std::uint16_t version = 0;
  auto node = UnpackRoot<fb::Snapshot>(bytes, fb::SnapshotIdentifier(), [&](const auto& root) {
    version = root.format_version();
    return UnpackNode(root);
  });
  if (!node) return std::unexpected("the snapshot is damaged");
  if (version != kFormatVersion) {
    return std::unexpected("the snapshot has format version " + std::to_string(version) +
                           ", which this release cannot read");
  }
  return *std::move(node);
}

}  // namespace gpuward::wire
