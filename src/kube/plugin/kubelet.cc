#include "kube/plugin/kubelet.h"

#include <algorithm>
#include <thread>

#include "base/file.h"
#include "base/time.h"
#include "kube/grpc/client.h"

namespace gpuward::kube {
namespace {

using namespace std::chrono_literals;

constexpr auto kTimeToAnswer = 5s;
constexpr auto kTimeForOneCall =
    3ms;  // Kubelet takes a hundred a second, from all its clients together.
// A kubelet that has just started lists only the pods that it has heard of again, and while the API
// server is away that is none.
constexpr auto kTimeToSettle = 10s;
constexpr auto kTimeToHearOfPods = 5min;

Result<wire::PodResources> Ask(const std::string& kubelet_dir, std::string_view method,
                               std::string_view request) {
  const auto deadline = SinceBoot() + kTimeToAnswer;
  for (;; std::this_thread::sleep_for(kTimeForOneCall)) {
    const auto answer =
        grpc::Ask(kubelet_dir + "/pod-resources/kubelet.sock",
                  fmt::format("/v1.PodResourcesLister/{}", method), request, kTimeToAnswer);
    if (answer || answer.error().system_code != EBUSY || SinceBoot() > deadline)
      return wire::ReadPodResourcesResponse(TRY(answer));
  }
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
  auto answer = ListAllPods(kubelet_dir);
  if (!answer) {
    last.trouble = OneLine(answer.error());
    last.withheld = last.answered_at.count() == 0 && answer.error().system_code != ENOENT;
    return last;
  }
  PodListing listing{.held = std::move(answer->held),
                     .answered_at = begun,
                     .complete_at = begun,
                     .knows_pods = answer->pods.empty() ? last.knows_pods : kubelet};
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

Result<wire::PodResources> ListAllPods(const std::string& kubelet_dir) {
  return Ask(kubelet_dir, "List", "");
}

Result<wire::PodResources> LookUpPod(const std::string& kubelet_dir, const Owner& pod) {
  Result<wire::PodResources> answer = Ask(kubelet_dir, "Get", wire::GetPodResourcesRequest(pod));
  if (answer || answer.error().system_code != 0) return answer;
  if (answer.error().message.contains(pod.pod_name + " in namespace")) return {};  // "… not found"

  // Before 1.34, Get is off.
  wire::PodResources all = TRY(ListAllPods(kubelet_dir));
  const auto other = [&](const Owner& o) {
    return o.pod_name != pod.pod_name || o.pod_namespace != pod.pod_namespace;
  };
  std::erase_if(all.pods, other);
  std::erase_if(all.held, [&](const wire::HeldDevice& device) { return other(device.pod); });
  return all;
}

std::chrono::nanoseconds KubeletAge(const std::string& kubelet_dir) {
  const FileStamp socket = SocketOf(kubelet_dir);
  const auto now = std::chrono::system_clock::now().time_since_epoch();
  // The clock may have been set back.
  return socket ? std::chrono::abs(now - std::chrono::nanoseconds(socket.written)) : 0s;
}

}  // namespace gpuward::kube
