// Reads the node for `gpuward run --gpus`. Only the permanent agent knows a scheduler's claims, so
// an agent that has stopped gets some time to return before an on-demand agent takes its place.
#pragma once

#include <chrono>
#include <optional>

#include "cli/source/local_agent.h"

namespace gpuward::cli {

class NodeReader {
 public:
  /// Unless it `may_wait`, a read fails while the permanent agent still has time to return.
  NodeReader(LocalAgent& agent, bool may_wait) : agent_(agent), may_wait_(may_wait) {}

  /// Returns the latest snapshot, or a new round. Says on stderr if it waits, or lacks the claims.
  Result<Node> Read(bool new_round);

 private:
  /// Returns nothing while the permanent agent is away and still has time to return.
  std::optional<Result<Node>> TryRead(bool new_round);

  LocalAgent& agent_;
  bool may_wait_;
  /// When the permanent agent was last known to run, as a time since boot.
  std::optional<std::chrono::nanoseconds> agent_seen_at_;
  bool has_warned_ = false;
};

}  // namespace gpuward::cli
