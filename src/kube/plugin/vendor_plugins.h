// Detects the vendors' own device plugins, which may be running on the same node. The calls block,
// and are for one thread at a time.
#pragma once

#include <chrono>
#include <map>
#include <string>

#include "model/gpu.h"

namespace gpuward::kube {

/// Maps each vendor whose own plugin is running to the name of that plugin's socket.
using VendorPlugins = std::map<Vendor, std::string>;

class VendorPluginDetector {
 public:
  /// Returns the plugins that are listening, or that listened so recently that they may only be
  /// restarting.
  VendorPlugins Detect(const std::string& kubelet_dir, std::chrono::nanoseconds now);

 private:
  VendorPlugins vendor_plugins_;
  std::map<Vendor, std::chrono::nanoseconds> seen_at_;
};

}  // namespace gpuward::kube
