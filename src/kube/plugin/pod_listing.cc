#include "kube/plugin/pod_listing.h"

#include <algorithm>
#include <thread>

#include "base/system/file.h"
#include "base/time/clock.h"
#include "net/grpc/client.h"

namespace gpuward::kube {
namespace {

using namespace std::chrono_literals;

constexpr auto kRequestTimeout = 5s;
// Kubelet accepts a hundred calls a second, from all its clients together.
constexpr auto kRetryDelay = 3ms;
// A kubelet that has just started lists only the pods that the API server has told it about again.
// While the API server is unreachable, it lists none.
constexpr auto kTimeToSettle = 10s;
constexpr auto kTimeToRelearnPods = 5min;

using Answers = std::vector<Result<std::string>>;

Result<Answers> Ask(const std::string& kubelet_dir, std::string_view method,
                    std::span<const std::string> requests) {
  const std::string socket = kubelet_dir + "/pod-resources/kubelet.sock";
  const std::string path = fmt::format("/v1.PodResourcesLister/{}", method);
  const auto deadline = SinceBoot() + kRequestTimeout;
  Answers answers = TRY(grpc::CallAll(socket, path, requests, kRequestTimeout));
  for (std::size_t i = 0; i < answers.size(); ++i) {
    while (!answers[i] && answers[i].error().system_code == EBUSY && SinceBoot() < deadline) {
      std::this_thread::sleep_for(kRetryDelay);
      answers[i] = grpc::Call(socket, path, requests[i], kRequestTimeout);
    }
  }
  return answers;
}

messages::PodResources OnlyPod(const Owner& pod, messages::PodResources all) {
  const auto other = [&](const Owner& o) {
    return o.pod_name != pod.pod_name || o.pod_namespace != pod.pod_namespace;
  };
  std::erase_if(all.pods, other);
  std::erase_if(all.held, [&](const messages::HeldDevice& device) { return other(device.pod); });
  return all;
}

FileStamp SocketOf(const std::string& kubelet_dir) {
  return ReadFileStamp(kubelet_dir + "/device-plugins/kubelet.sock");
}

/// A pod that was created again under the same name has two folders for a while. The newer folder
/// counts.
void AddUids(const std::string& pod_logs, std::vector<messages::HeldDevice>& held) {
  const std::vector<std::string> folders =
      held.empty() ? std::vector<std::string>() : ListDirectory(pod_logs);
  for (messages::HeldDevice& device : held) {
    const std::string prefix = fmt::format("{}_{}_", device.pod.pod_namespace, device.pod.pod_name);
    std::int64_t newest = 0;
    for (const std::string& folder : folders) {
      const std::int64_t made =
          folder.starts_with(prefix)
              ? ReadFileStamp(fmt::format("{}/{}", pod_logs, folder)).modified_ns
              : 0;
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
    last.problem = MessageWithHint(answer.error());
    last.never_answered = last.answered_at.count() == 0 && answer.error().system_code != ENOENT;
    return last;
  }
  PodListing listing{
      .pods = answer->pods,
      .held = std::move(answer->held),
      .id_ranges = std::move(answer->id_ranges),
      .answered_at = begun,
      .complete_at = begun,
      .last_socket_with_pods = answer->pods.empty() ? last.last_socket_with_pods : kubelet};
  AddUids(pod_logs, listing.held);
  const bool may_lack_pods = listing.last_socket_with_pods != kubelet && !last.held.empty();
  if (age > (may_lack_pods ? kTimeToRelearnPods : kTimeToSettle) &&
      SocketOf(kubelet_dir) == kubelet)
    return listing;

  listing.complete_at = last.complete_at;
  for (messages::HeldDevice& before : last.held) {
    const auto same = [&](const messages::HeldDevice& now) {
      return now.id == before.id && now.resource == before.resource;
    };
    if (std::ranges::none_of(listing.held, same)) listing.held.push_back(std::move(before));
  }
  return listing;
}

Result<messages::PodResources> ListAllPods(const std::string& kubelet_dir) {
  Answers answers = TRY(Ask(kubelet_dir, "List", std::array{std::string()}));
  return messages::ReadPodResourcesResponse(TRY(std::move(answers.front())));
}

Result<std::vector<messages::PodResources>> LookUpPods(const std::string& kubelet_dir,
                                                       std::span<const Owner> pods) {
  std::vector<std::string> requests;
  for (const Owner& pod : pods) requests.push_back(messages::GetPodResourcesRequest(pod));
  std::vector<messages::PodResources> found;
  std::optional<messages::PodResources> all;
  for (const Result<std::string>& answer : TRY(Ask(kubelet_dir, "Get", requests))) {
    const Owner& pod = pods[found.size()];
    if (answer || answer.error().system_code != 0) {
      found.push_back(TRY(messages::ReadPodResourcesResponse(TRY(answer))));
    } else if (answer.error().message.contains(pod.pod_name + " in namespace")) {  // "… not found"
      found.emplace_back();
    } else {
      // Before Kubernetes 1.34, Get is off by default.
      if (!all) all = TRY(ListAllPods(kubelet_dir));
      found.push_back(OnlyPod(pod, *all));
    }
  }
  return found;
}

std::chrono::nanoseconds KubeletAge(const std::string& kubelet_dir) {
  const FileStamp socket = SocketOf(kubelet_dir);
  const auto now = std::chrono::system_clock::now().time_since_epoch();
  // The clock may have been set back.
  return socket ? std::chrono::abs(now - std::chrono::nanoseconds(socket.modified_ns)) : 0s;
}

}  // namespace gpuward::kube
