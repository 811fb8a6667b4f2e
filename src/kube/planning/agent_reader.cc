#include "kube/planning/agent_reader.h"

#include <algorithm>

#include "api/client.h"
#include "base/time/clock.h"
#include "config/directories.h"
#include "wire/snapshot/codec.h"

namespace gpuward::kube {
namespace {

using namespace std::chrono_literals;

constexpr auto kInventoryInterval = 10s;
constexpr auto kRequestTimeout = 1s;
constexpr auto kRequestInterval = 1000ms;

/// Returns whether each GPU has the same index in the inventory and in the snapshot. A GPU that
/// failed before it reported its identity has none in the inventory, although the agent may have
/// recognised it. Such a GPU gets its identity from the snapshot.
bool Reconcile(wire::GpuInventory& inventory, const Node& node) {
  for (const Gpu& gpu : node.gpus) {
    if (!gpu.index) continue;
    const auto listed = std::ranges::find(inventory.present, gpu.index, &Gpu::index);
    if (listed == inventory.present.end() || listed->vendor != gpu.vendor) return false;
    if (gpu.identity.uuid.starts_with(kUnidentifiedPrefix)) continue;
    if (listed->identity.uuid.empty()) listed->identity = gpu.identity;
    if (listed->identity.uuid != gpu.identity.uuid) return false;
  }
  return true;
}

}  // namespace

bool AgentReader::Refresh(std::chrono::nanoseconds now) {
  const std::optional<Result<std::string>> bytes = Fetch(now);
  if (!bytes) {
    if (problem_.empty() && now > fresh_until_) problem_ = "the agent has stopped reporting";
    return false;
  }
  Result<Node> node = Decode(*bytes);
  if (!node || (node_ && node_->agent.pid != node->agent.pid) || now > fresh_until_) {
    debouncer_.NoteGap();
    inventory_due_ = {};
  }
  const Result<> loaded = node ? RefreshInventory(*node, now) : Failure(node.error());
  problem_ = loaded ? "" : MessageWithHint(loaded.error());
  if (!loaded) return false;
  taken_at_ = node->taken_at;
  fresh_until_ = node->taken_at + node->max_age;
  debouncer_.Apply(node_.emplace(*std::move(node)));
  return true;
}

std::optional<Result<std::string>> AgentReader::Fetch(std::chrono::nanoseconds now) {
  const std::string path = directory_ + wire::kFullFile;
  if (const FileStamp stamp = ReadFileStamp(path); std::exchange(stamp_, stamp) != stamp) {
    uses_socket_ = on_demand_ = false;
    return ReadFile(path, wire::kMaxSnapshotBytes);
  }
  // On a full disk the agent can write no file, but still answers.
  if (on_demand_ || now < request_due_ || (!uses_socket_ && now <= fresh_until_))
    return std::nullopt;
  Result<std::string> answer = api::CallAgent(directory_ + config::kSocketFile, "GET",
                                              api::kSnapshotRoute, {}, kRequestInterval / 4);
  request_due_ = SinceBoot() + kRequestInterval;
  if (!answer) return std::nullopt;
  uses_socket_ = true;
  return answer;
}

Result<Node> AgentReader::Decode(const Result<std::string>& bytes) {
  const Failure no_agent = Fail("no agent runs in " + directory_, "start one with `gpuward agent`");
  if (!bytes) return bytes.error().system_code == ENOENT ? no_agent : Failure(bytes.error());
  auto node = wire::Decode(*bytes);
  if (!node) return Failure(node.error());
  on_demand_ = node->source != SnapshotOrigin::kAgent;
  if (on_demand_ || IsStale(*node, SinceBoot(), BootId())) return no_agent;
  if (!node->ready) return Fail("the agent is starting");
  return *std::move(node);
}

Result<> AgentReader::RefreshInventory(const Node& node, std::chrono::nanoseconds now) {
  const auto identified = [](const Gpu& gpu) { return !gpu.identity.uuid.empty(); };
  if (now < inventory_due_ && std::ranges::all_of(inventory_.present, identified) &&
      Reconcile(inventory_, node))
    return {};
  auto inventory = wire::DecodeGpuInventory(TRY(api::CallAgent(
      directory_ + config::kSocketFile, "GET", api::kGpuInventoryRoute, {}, kRequestTimeout)));
  if (!inventory) return Fail("the agent's list of GPUs cannot be decoded");
  if (!Reconcile(*inventory, node)) return Fail("the agent's GPUs are changing");
  inventory_ = *std::move(inventory);
  inventory_due_ = now + kInventoryInterval;
  return {};
}

}  // namespace gpuward::kube
