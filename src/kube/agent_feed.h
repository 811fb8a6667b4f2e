// The agent's snapshots. It blocks.
#pragma once

#include <chrono>
#include <optional>
#include <string>

#include "base/system/file.h"
#include "kube/steadier.h"
#include "wire/kube/messages.h"

namespace gpuward::kube {

class AgentFeed {
 public:
  AgentFeed(std::string runtime_dir, std::chrono::nanoseconds now)
      : directory_(std::move(runtime_dir)), heard_at_(now), good_until_(now) {}

  /// Whether there is a newer snapshot.
  bool Refresh(std::chrono::nanoseconds now);

  /// The last that was complete, however old, and steadied. Null before the first.
  const Node* Latest() const { return node_ ? &*node_ : nullptr; }
  /// It agrees with that.
  const wire::GpuInventory& TheRoll() const { return roll_; }

  /// The age of the latest, once a newer one is overdue. Until then, zero.
  std::chrono::nanoseconds SilentFor(std::chrono::nanoseconds now) const {
    return trouble_.empty() ? std::chrono::nanoseconds() : now - heard_at_;
  }
  /// Why that is.
  const std::string& Trouble() const { return trouble_; }

 private:
  /// None if there is nothing new.
  std::optional<Result<std::string>> Fetch(std::chrono::nanoseconds now);
  Result<Node> Read(const Result<std::string>& bytes);
  Result<> CallRoll(const Node& node, std::chrono::nanoseconds now);

  std::string directory_;
  std::optional<FileStamp> stamp_;
  bool asking_ = false;     // The last came over the socket.
  bool on_demand_ = false;  // Questions would keep such an agent from leaving.
  std::chrono::nanoseconds ask_due_{};
  Steadier steadier_;
  std::optional<Node> node_;
  wire::GpuInventory roll_;
  std::chrono::nanoseconds roll_due_{};
  std::chrono::nanoseconds heard_at_;
  std::chrono::nanoseconds good_until_;
  std::string trouble_;
};

}  // namespace gpuward::kube
