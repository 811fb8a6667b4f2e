#include "kube/plugin/rivals.h"

#include "base/system/file.h"
#include "base/system/unix_socket.h"
#include "kube/plugin/kubelet.h"

namespace gpuward::kube {
namespace {

constexpr std::chrono::seconds kTimeToRestart{20};

constexpr auto kSocketPrefixes = std::to_array<std::pair<std::string_view, Vendor>>({
    {"nvidia-gpu", Vendor::kNvidia},
    {"nvidia-mig-", Vendor::kNvidia},
    {"nvidia-vgpu-", Vendor::kNvidia},
    {"nvidiaGPU", Vendor::kNvidia},
    {"amd.com_", Vendor::kAmd},
    {"gpu.intel.com-", Vendor::kIntel},
});

}  // namespace

Rivals RivalWatch::Look(const std::string& kubelet_dir, std::chrono::nanoseconds now) {
  const std::string directory = kubelet_dir + "/device-plugins/";
  for (const std::string& name : ListDirectory(directory)) {
    for (const auto& [prefix, vendor] : kSocketPrefixes) {
      if (!name.starts_with(prefix) || seen_at_[vendor] == now || !ConnectUnix(directory + name))
        continue;
      rivals_[vendor] = name;
      seen_at_[vendor] = now;
    }
  }
  if (!rivals_.empty() && KubeletAge(kubelet_dir) > kTimeToRestart)
    std::erase_if(rivals_,
                  [&](const auto& rival) { return now - seen_at_[rival.first] > kTimeToRestart; });
  return rivals_;
}

}  // namespace gpuward::kube
