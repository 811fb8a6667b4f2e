// The vendors' own plugins, which may be running on the same node. It blocks.
#pragma once

#include <chrono>
#include <map>
#include <string>

#include "model/gpu.h"

namespace gpuward::kube {

/// By vendor, the name of its plugin's socket.
using Rivals = std::map<Vendor, std::string>;

class RivalWatch {
 public:
  /// Those that are listening, or were so lately that they may only be restarting.
  Rivals Look(const std::string& kubelet_dir, std::chrono::nanoseconds now);

 private:
  Rivals rivals_;
  std::map<Vendor, std::chrono::nanoseconds> seen_at_;
};

}  // namespace gpuward::kube
