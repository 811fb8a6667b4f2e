#include "cli/commands/run/node_reader.h"

#include <algorithm>
#include <thread>
#include <utility>

#include "base/system/unix_socket.h"
#include "base/time/clock.h"
#include "cli/render/terminal.h"
#include "config/directories.h"
#include "wire/snapshot/codec.h"

namespace gpuward::cli {
namespace {

using namespace std::chrono_literals;

constexpr auto kPollInterval = 100ms;
constexpr auto kAgentRestartTimeout = 60s;

struct LastSnapshot {
  std::chrono::nanoseconds taken_at;
  bool agent_has_stopped;
};

/// Finds the newest snapshot that a permanent agent has written since the machine booted.
std::optional<LastSnapshot> FindLastSnapshot(const config::Config& config) {
  std::optional<LastSnapshot> last;
  for (const std::string& directory : config::RuntimeDirectories(config)) {
    const Result<Node> node =
        wire::Decode(ReadFile(directory + wire::kPublicFile, wire::kMaxSnapshotBytes).value_or(""));
    if (!node || node->source != SnapshotOrigin::kAgent || node->boot_id != BootId() ||
        (!config.simulate.empty() && config.simulate != node->simulation) ||
        (last && last->taken_at > node->taken_at))
      continue;
    // An agent that exits marks its last snapshot. One that is killed leaves a dead socket.
    const Result<Fd> socket = ConnectUnix(directory + config::kSocketFile);
    last = {node->taken_at,
            node->max_age == 0s || (!socket && socket.error().system_code == ECONNREFUSED)};
  }
  return last;
}

}  // namespace

std::optional<Result<Node>> NodeReader::TryRead(bool new_round) {
  const std::optional<LastSnapshot> last = FindLastSnapshot(agent_.Settings());
  if (last) agent_seen_at_ = std::max(agent_seen_at_.value_or(0s), last->taken_at);
  const bool may_return = agent_seen_at_ && SinceBoot() - *agent_seen_at_ < kAgentRestartTimeout;
  // A read would start an agent on demand, which could replace the snapshot that others look for.
  if (may_return && last && last->agent_has_stopped) return std::nullopt;

  Result<Node> node = new_round ? agent_.ReadNewRound() : agent_.Read();
  if (node && node->source == SnapshotOrigin::kAgent) return node;
  if (may_return) return std::nullopt;
  if (node && agent_seen_at_ && !std::exchange(has_warned_, true))
    Warn("warning: the agent has stopped, so the GPUs that jobs have claimed are not known");
  return node;
}

Result<Node> NodeReader::Read(bool new_round) {
  for (bool has_said = false;; std::this_thread::sleep_for(kPollInterval)) {
    if (std::optional<Result<Node>> node = TryRead(new_round)) return *std::move(node);
    if (!may_wait_) {
      return Fail("the agent has just stopped, and only it knows which GPUs jobs have claimed",
                  "pass --wait, or try again when it is back or in a minute");
    }
    if (!std::exchange(has_said, true)) Warn("waiting for the agent, which has stopped");
  }
}

}  // namespace gpuward::cli
