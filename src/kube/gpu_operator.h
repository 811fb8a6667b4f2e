// Has the agent close NVIDIA's driver while the GPU Operator upgrades it or changes MIG mode. The
// Operator says so in the node's labels, by which it also stops its own components.
#pragma once

#include <memory>
#include <optional>
#include <string>

#include "kube/apiserver/watch.h"
#include "net/background_queue.h"

namespace gpuward::kube {

/// A node on which the GPU Operator needs the driver's clients gone.
struct OperatorPause {
  /// None if no label of the node says so.
  static std::optional<OperatorPause> From(const Yaml& node);

  std::string label;  ///< The one that says so, as "name=value".
};

class GpuOperatorWatch {
 public:
  GpuOperatorWatch(net::EventLoop& loop, const std::string& kubeconfig,
                   const std::string& node_name, const std::string& runtime_dir);

  /// Why the labels are not being followed. Empty if they are.
  std::string Trouble() const;

 private:
  void TellAgent();

  std::shared_ptr<Mirror<OperatorPause>> node_;
  std::string agent_socket_;
  std::string label_;  // Empty while there is no pause.
  std::optional<std::chrono::nanoseconds> due_ = std::chrono::nanoseconds();  // Since boot.
  Backoff backoff_;
  std::string agent_trouble_;
  net::BackgroundQueue asking_;
  net::Timer tick_;
};

}  // namespace gpuward::kube
