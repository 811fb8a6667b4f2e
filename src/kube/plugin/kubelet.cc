#include "kube/plugin/kubelet.h"

#include <algorithm>

#include "base/file.h"
#include "base/time.h"
#include "kube/grpc/client.h"

namespace gpuward::kube {
namespace {

using namespace std::chrono_literals;

constexpr auto kTimeToAnswer = 5s;
// A kubelet that has just started lists only the pods that it has heard of again, and while the API
// server is away that is none.
constexpr auto kTimeToSettle = 10s;
constexpr auto kTimeToHearOfPods = 5min;

Result<wire::PodResources> Ask(const std::string& socket) {
  return wire::ReadListPodResourcesResponse(
      TRY(grpc::Ask(socket, "/v1.PodResourcesLister/List", "", kTimeToAnswer)));
}

FileStamp SocketOf(const std::string& kubelet_dir) {
  return StampOf(kubelet_dir + "/device-plugins/kubelet.sock");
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
  const auto age = KubeletAge(kubelet_dir);
  const FileStamp kubelet = SocketOf(kubelet_dir);
  auto answer = Ask(kubelet_dir + "/pod-resources/kubelet.sock");
  if (!answer) {
    last.trouble = OneLine(answer.error());
    last.withheld = last.answered_at.count() == 0 && answer.error().system_code != ENOENT;
    return last;
  }
  PodListing listing{.held = std::move(answer->held),
                     .answered_at = begun,
                     .complete_at = begun,
                     .knows_pods = answer->has_pods ? kubelet : last.knows_pods};
  AddUids(pod_logs, listing.held);
  const bool forgetful = listing.knows_pods != kubelet && !last.held.empty();
  if (age > (forgetful ? kTimeToHearOfPods : kTimeToSettle) && SocketOf(kubelet_dir) == kubelet)
    return listing;

  listing.complete_at = last.complete_at;
  for (wire::HeldDevice& before : last.held) {
    const auto same = [&](const wire::HeldDevice& now) {
      return now.id == before.id && now.resource == before.resource;
    };
    if (std::ranges::none_of(listing.held, same)) listing.held.push_back(std::move(before));
  }
  return listing;
}

std::chrono::nanoseconds KubeletAge(const std::string& kubelet_dir) {
  const FileStamp socket = SocketOf(kubelet_dir);
  const auto now = std::chrono::system_clock::now().time_since_epoch();
  // The clock may have been set back.
  return socket ? std::chrono::abs(now - std::chrono::nanoseconds(socket.written)) : 0s;
}

}  // namespace gpuward::kube
