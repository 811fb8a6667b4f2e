// Reads the agent's snapshots and its GPU inventory. The calls block, and are for one thread at a
// time.
#pragma once

#include <chrono>
#include <optional>
#include <string>

#include "base/system/file.h"
#include "kube/planning/health_debouncer.h"
#include "wire/kube/messages.h"

namespace gpuward::kube {

class AgentReader {
 public:
  AgentReader(std::string runtime_dir, std::chrono::nanoseconds now)
      : directory_(std::move(runtime_dir)), taken_at_(now), fresh_until_(now) {}

  /// Reads the agent's snapshot if it has changed. Returns whether `Latest` has changed.
  bool Refresh(std::chrono::nanoseconds now);

  /// Returns the last complete snapshot, however old it is, after the `HealthDebouncer` has
  /// adjusted it. Returns null before the first snapshot.
  const Node* Latest() const { return node_ ? &*node_ : nullptr; }
  /// Returns the inventory that numbers the GPUs as `Latest` does.
  const wire::GpuInventory& Inventory() const { return inventory_; }

  /// Returns the age of the latest snapshot if a newer one is overdue, and otherwise zero.
  std::chrono::nanoseconds SilentFor(std::chrono::nanoseconds now) const {
    return problem_.empty() ? std::chrono::nanoseconds() : now - taken_at_;
  }
  /// Returns why a newer snapshot is overdue, or an empty string if none is.
  const std::string& Problem() const { return problem_; }

 private:
  /// Returns no value if there is no new snapshot.
  std::optional<Result<std::string>> Fetch(std::chrono::nanoseconds now);
  Result<Node> Decode(const Result<std::string>& bytes);
  Result<> RefreshInventory(const Node& node, std::chrono::nanoseconds now);

  std::string directory_;
  std::optional<FileStamp> stamp_;
  bool uses_socket_ = false;  // The last snapshot came over the socket.
  bool on_demand_ = false;    // Requests would keep an on-demand agent from exiting.
  std::chrono::nanoseconds request_due_{};
  HealthDebouncer debouncer_;
  std::optional<Node> node_;
  wire::GpuInventory inventory_;
  std::chrono::nanoseconds inventory_due_{};
  std::chrono::nanoseconds taken_at_;
  std::chrono::nanoseconds fresh_until_;
  std::string problem_;
};

}  // namespace gpuward::kube
