#include "kube/plugin/kubelet.h"

#include <algorithm>

#include "base/file.h"
#include "base/time.h"
#include "base/unix_socket.h"
#include "kube/grpc/client.h"

namespace gpuward::kube {
namespace {

using namespace std::chrono_literals;

constexpr auto kTimeToAnswer = 5s;
constexpr auto kTimeToSettle = 10s;

constexpr auto kSocketPrefixes = std::to_array<std::pair<std::string_view, Vendor>>({
    {"nvidia-gpu", Vendor::kNvidia},
    {"nvidia-mig-", Vendor::kNvidia},
    {"nvidia-vgpu-", Vendor::kNvidia},
    {"nvidiaGPU", Vendor::kNvidia},
    {"amd.com_", Vendor::kAmd},
    {"gpu.intel.com-", Vendor::kIntel},
});

Result<std::vector<wire::HeldDevice>> Ask(const std::string& kubelet_dir) {
  const std::string socket = kubelet_dir + "/pod-resources/kubelet.sock";
  return wire::ReadListPodResourcesResponse(
      TRY(grpc::Ask(socket, "/v1.PodResourcesLister/List", "", kTimeToAnswer)));
}

/// A pod that was made again under its name has two folders for a while. The newer counts.
void AddUids(const std::string& pod_logs, std::vector<wire::HeldDevice>& held) {
  const std::vector<std::string> folders =
      held.empty() ? std::vector<std::string>() : ListDirectory(pod_logs);
  for (wire::HeldDevice& device : held) {
    const std::string prefix = fmt::format("{}_{}_", device.pod.pod_namespace, device.pod.pod_name);
    std::int64_t newest = 0;
    for (const std::string& folder : folders) {
      const std::int64_t made =
          folder.starts_with(prefix) ? StampOf(fmt::format("{}/{}", pod_logs, folder)).written : 0;
      if (made <= newest) continue;
      newest = made;
      device.pod.id = folder.substr(prefix.size());
    }
  }
}

}  // namespace

PodListing ListPods(const std::string& kubelet_dir, const std::string& pod_logs, PodListing last) {
  const auto begun = SinceBoot();
  const bool settled = KubeletHasSettled(kubelet_dir);
  auto held = Ask(kubelet_dir);
  last.trouble = held ? "" : OneLine(held.error());
  if (!held) return last;
  AddUids(pod_logs, *held);
  if (settled && KubeletHasSettled(kubelet_dir)) return {*std::move(held), begun, begun};

  for (wire::HeldDevice& before : last.held) {
    const auto same = [&](const wire::HeldDevice& now) {
      return now.id == before.id && now.resource == before.resource;
    };
    if (std::ranges::none_of(*held, same)) held->push_back(std::move(before));
  }
  return {*std::move(held), begun, last.complete_at};
}

bool KubeletHasSettled(const std::string& kubelet_dir) {
  const FileStamp socket = StampOf(kubelet_dir + "/device-plugins/kubelet.sock");
  const auto age = std::chrono::system_clock::now().time_since_epoch() -
                   std::chrono::nanoseconds(socket.written);
  return socket && std::chrono::abs(age) > kTimeToSettle;  // The clock may have been set back.
}

std::map<Vendor, std::string> VendorsPlugins(const std::string& kubelet_dir) {
  std::map<Vendor, std::string> plugins;
  const std::string directory = kubelet_dir + "/device-plugins/";
  for (const std::string& name : ListDirectory(directory)) {
    for (const auto& [prefix, vendor] : kSocketPrefixes) {
      if (name.starts_with(prefix) && !plugins.contains(vendor) && ConnectUnix(directory + name))
        plugins[vendor] = name;
    }
  }
  return plugins;
}

}  // namespace gpuward::kube
