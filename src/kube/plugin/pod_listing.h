// Asks kubelet's pod-resources API which containers hold which devices. The calls block, and any
// thread may make them.
#pragma once

#include <chrono>
#include <string>
#include <vector>

#include "base/system/file.h"
#include "kube/plugin/messages.h"

namespace gpuward::kube {

/// The devices that kubelet has given to containers, as far as they are known.
struct PodListing {
  std::vector<Owner> pods = {};  ///< All the pods in the last answer, with or without devices.
  std::vector<messages::HeldDevice> held = {};
  IdRangesByResource id_ranges = {};
  std::chrono::nanoseconds answered_at{};  ///< The time since boot of the last answered request.
  std::chrono::nanoseconds complete_at{};  ///< See `PodAllocations::complete_at`.
  std::string problem = {};                ///< Why the last request failed, or empty.
  /// Whether kubelet has a pod-resources socket, but has never answered on it.
  bool never_answered = false;
  /// The socket of the last kubelet that has listed any pod.
  FileStamp last_socket_with_pods = {};
};

/// Returns a new listing. `last` is the previous listing, whose devices are all kept while kubelet
/// does not answer, or may not know all its pods yet. `pod_logs` is the folder whose entries have
/// the pods' UIDs in their names.
PodListing ListPods(const std::string& kubelet_dir, const std::string& pod_logs, PodListing last);

Result<messages::PodResources> ListAllPods(const std::string& kubelet_dir);
/// Returns one answer for each pod. An answer is empty if kubelet has not begun to admit that pod.
Result<std::vector<messages::PodResources>> LookUpPods(const std::string& kubelet_dir,
                                                       std::span<const Owner> pods);

/// Returns the time since kubelet last started, or zero while kubelet has no socket.
std::chrono::nanoseconds KubeletAge(const std::string& kubelet_dir);

}  // namespace gpuward::kube
