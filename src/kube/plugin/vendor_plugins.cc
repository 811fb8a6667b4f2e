#include "kube/plugin/vendor_plugins.h"

#include <algorithm>

#include "base/system/file.h"
#include "base/system/unix_socket.h"
#include "kube/plugin/pod_listing.h"
#include "kube/vendors/vendor_support.h"

namespace gpuward::kube {
namespace {

constexpr std::chrono::seconds kRestartGrace{20};

}  // namespace

VendorPlugins VendorPluginDetector::Detect(const std::string& kubelet_dir,
                                           std::chrono::nanoseconds now) {
  const std::string directory = kubelet_dir + "/device-plugins/";
  for (const std::string& name : ListDirectory(directory)) {
    const auto matches = [&](std::string_view prefix) { return name.starts_with(prefix); };
    for (const Vendor vendor : kAllValues<Vendor>) {
      if (std::ranges::none_of(SupportFor(vendor).plugin_socket_prefixes, matches) ||
          seen_at_[vendor] == now || !ConnectUnix(directory + name))
        continue;
      vendor_plugins_[vendor] = name;
      seen_at_[vendor] = now;
    }
  }
  if (!vendor_plugins_.empty() && KubeletAge(kubelet_dir) > kRestartGrace)
    std::erase_if(vendor_plugins_,
                  [&](const auto& plugin) { return now - seen_at_[plugin.first] > kRestartGrace; });
  return vendor_plugins_;
}

}  // namespace gpuward::kube
