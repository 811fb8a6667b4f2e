#include "kube/agent_feed.h"

#include <algorithm>

#include "api/client.h"
#include "base/time/clock.h"
#include "config/directories.h"
#include "wire/snapshot/codec.h"

namespace gpuward::kube {
namespace {

using namespace std::chrono_literals;

constexpr auto kTimeBetweenRolls = 10s;
constexpr auto kTimeToAnswer = 1s;
constexpr auto kTimeBetweenQuestions = 1000ms;

/// Whether each GPU has the same index in both. One that has failed before it could say what it is
/// has no identity in a roll, though the agent may have recognised it; it gets the snapshot's.
bool Reconcile(wire::GpuInventory& roll, const Node& node) {
  for (const Gpu& gpu : node.gpus) {
    if (!gpu.index) continue;
    const auto called = std::ranges::find(roll.present, gpu.index, &Gpu::index);
    if (called == roll.present.end() || called->vendor != gpu.vendor) return false;
    if (gpu.identity.uuid.starts_with(kUnidentified)) continue;
    if (called->identity.uuid.empty()) called->identity = gpu.identity;
    if (called->identity.uuid != gpu.identity.uuid) return false;
  }
  return true;
}

}  // namespace

bool AgentFeed::Refresh(std::chrono::nanoseconds now) {
  const std::optional<Result<std::string>> bytes = Fetch(now);
  if (!bytes) {
    if (trouble_.empty() && now > good_until_) trouble_ = "the agent has stopped reporting";
    return false;
  }
  Result<Node> node = Read(*bytes);
  if (!node || (node_ && node_->agent.pid != node->agent.pid) || now > good_until_) {
    steadier_.NoteGap();
    roll_due_ = {};
  }
  const Result<> sound = node ? CallRoll(*node, now) : Failure(node.error());
  trouble_ = sound ? "" : OneLine(sound.error());
  if (!sound) return false;
  heard_at_ = node->taken_at;
  good_until_ = node->taken_at + node->max_age;
  steadier_.Steady(node_.emplace(*std::move(node)));
  return true;
}

std::optional<Result<std::string>> AgentFeed::Fetch(std::chrono::nanoseconds now) {
  const std::string path = directory_ + wire::kFullFile;
  if (const FileStamp stamp = StampOf(path); std::exchange(stamp_, stamp) != stamp) {
    asking_ = on_demand_ = false;
    return ReadFile(path, wire::kLargestSnapshot);
  }
  // On a full disk the agent can write no file, but still answers.
  if (on_demand_ || now < ask_due_ || (!asking_ && now <= good_until_)) return std::nullopt;
  Result<std::string> answer = api::Ask(directory_ + config::kSocketFile, "GET",
                                        api::kSnapshotRoute, {}, kTimeBetweenQuestions / 4);
  ask_due_ = SinceBoot() + kTimeBetweenQuestions;
  if (!answer) return std::nullopt;
  asking_ = true;
  return answer;
}

Result<Node> AgentFeed::Read(const Result<std::string>& bytes) {
  const Failure none = Fail("no agent runs in " + directory_, "start one with `gpuward agent`");
  if (!bytes) return bytes.error().system_code == ENOENT ? none : Failure(bytes.error());
  auto node = wire::Decode(*bytes);
  if (!node) return Fail(node.error());
  on_demand_ = node->source != Source::kAgent;
  if (on_demand_ || IsStale(*node, SinceBoot(), BootId())) return none;
  if (!node->ready) return Fail("the agent is starting");
  return *std::move(node);
}

Result<> AgentFeed::CallRoll(const Node& node, std::chrono::nanoseconds now) {
  const auto identified = [](const Gpu& gpu) { return !gpu.identity.uuid.empty(); };
  if (now < roll_due_ && std::ranges::all_of(roll_.present, identified) && Reconcile(roll_, node))
    return {};
  auto roll = wire::DecodeGpuInventory(TRY(api::Ask(directory_ + config::kSocketFile, "GET",
                                                    api::kGpuInventoryRoute, {}, kTimeToAnswer)));
  if (!roll) return Fail("the agent's answer is damaged");
  if (!Reconcile(*roll, node)) return Fail("the agent's GPUs are changing");
  roll_ = *std::move(roll);
  roll_due_ = now + kTimeBetweenRolls;
  return {};
}

}  // namespace gpuward::kube
