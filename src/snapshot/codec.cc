#include "snapshot/codec.h"

#include <algorithm>

#include "snapshot/parts.h"

namespace gpuward::snapshot {
namespace {

using std::chrono::nanoseconds;
using WallTime = std::chrono::system_clock::time_point;

constexpr std::size_t kUsualSize = std::size_t{32} * 1024;

std::int64_t UnixNanoseconds(WallTime time) { return nanoseconds(time.time_since_epoch()).count(); }

Offset<wire::Gpu> PackGpu(Builder& b, const Gpu& gpu) {
  const auto reasons = PackEach(b, gpu.reasons, [&](const Reason& reason) {
    return wire::CreateReason(b, Pack(b, reason.code), Pack(b, reason.message),
                              Pack(b, reason.action), UnixNanoseconds(reason.since));
  });
  return wire::CreateGpu(b, Code(gpu.vendor), gpu.index, gpu.ordinal, Pack(b, gpu.identity),
                         Pack(b, gpu.sample), Code(gpu.health), reasons, Code(gpu.allocation));
}

Gpu UnpackGpu(const wire::Gpu& gpu) {
  return {.vendor = FromCode(gpu.vendor(), Vendor::kNvidia),
          .index = gpu.index(),
          .ordinal = gpu.ordinal(),
          .identity = Unpack(gpu.identity()),
          .sample = Unpack(gpu.sample()),
          .health = FromCode(gpu.health(), Health::kFailed),
          .reasons = UnpackEach(gpu.reasons(),
                                [](const wire::Reason& r) {
                                  return Reason{Unpack(r.code()), Unpack(r.message()),
                                                Unpack(r.action()),
                                                WallTime(Elapsed(r.since_unix_ns()))};
                                }),
          .allocation = FromCode(gpu.allocation(), Allocation::kUnavailable)};
}

Offset<wire::Agent> PackAgent(Builder& b, const AgentInfo& agent) {
  return wire::CreateAgent(b, agent.pid, Pack(b, agent.version), Pack(b, agent.url),
                           Pack(b, agent.fingerprint), b.CreateVectorOfStrings(agent.warnings),
                           Pack(b, agent.config_file), Pack(b, agent.config_error),
                           Pack(b, agent.nvml_library), Pack(b, agent.sysroot));
}

AgentInfo UnpackAgent(const wire::Agent* agent) {
  if (!agent) return {};
  return {agent->pid(),
          Unpack(agent->version()),
          Unpack(agent->url()),
          Unpack(agent->fingerprint()),
          UnpackEach(agent->warnings(), [](const flatbuffers::String& s) { return s.str(); }),
          Unpack(agent->config_file()),
          Unpack(agent->config_error()),
          Unpack(agent->nvml_library()),
          Unpack(agent->sysroot())};
}

}  // namespace

std::string Encode(const Node& node) {
  Builder b(kUsualSize);
  const auto drivers = PackEach(b, node.drivers, [&](const DriverStatus& d) { return Pack(b, d); });
  const auto gpus = PackEach(b, node.gpus, [&](const Gpu& gpu) { return PackGpu(b, gpu); });
  wire::FinishSnapshotBuffer(
      b, wire::CreateSnapshot(b, kFormatVersion, Pack(b, node.name), Code(node.source),
                              Pack(b, node.simulation), node.ready, UnixNanoseconds(node.time),
                              Pack(b, node.boot_id), node.taken_at.count(), node.max_age.count(),
                              drivers, gpus, Code(node.processes_shown), PackAgent(b, node.agent)));
  return BytesOf(b);
}

std::expected<Node, std::string> Decode(std::string_view bytes) {
  const Verified<wire::Snapshot> verified(bytes, wire::SnapshotIdentifier());
  const wire::Snapshot* root = verified.Get();
  if (!root) return std::unexpected("the snapshot is damaged");
  if (root->format_version() != kFormatVersion) {
    return std::unexpected("the snapshot has format version " +
                           std::to_string(root->format_version()) +
                           ", which this release cannot read");
  }
  return Node{
      .name = Unpack(root->node()),
      .source = FromCode(root->source(), Source::kAgent),
      .simulation = Unpack(root->simulation()),
      .ready = root->ready(),
      .time = WallTime(Elapsed(root->time_unix_ns())),
      .boot_id = Unpack(root->boot_id()),
      .taken_at = Elapsed(root->taken_at_ns()),
      .max_age = Elapsed(root->max_age_ns()),
      .drivers = UnpackEach(root->drivers(), [](const wire::Driver& d) { return Unpack(&d); }),
      .gpus = UnpackEach(root->gpus(), UnpackGpu),
      .processes_shown = FromCode(root->processes_shown(), Visibility::kNone),
      .agent = UnpackAgent(root->agent())};
}

}  // namespace gpuward::snapshot
