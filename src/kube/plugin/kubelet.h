// Who holds which device, as kubelet has it. It blocks.
#pragma once

#include <chrono>
#include <string>
#include <vector>

#include "base/system/file.h"
#include "kube/plugin/messages.h"

namespace gpuward::kube {

struct PodListing {
  std::vector<messages::HeldDevice> held = {};
  IdRangesByResource id_ranges = {};
  // Since boot.
  std::chrono::nanoseconds answered_at{};
  std::chrono::nanoseconds complete_at{};  ///< As in `Holdings`.
  std::string trouble = {};
  bool withheld = false;      ///< Kubelet has the socket for this, and has never answered on it.
  FileStamp knows_pods = {};  ///< The socket of the last kubelet that has listed any pod.
};

/// Nothing is dropped from `last` while kubelet does not answer, or may not know all its pods yet.
/// `pod_logs` is the folder whose entries' names give the pods' UIDs.
PodListing ListPods(const std::string& kubelet_dir, const std::string& pod_logs, PodListing last);

Result<messages::PodResources> ListAllPods(const std::string& kubelet_dir);
/// One for each, which is empty if kubelet has not begun to admit the pod.
Result<std::vector<messages::PodResources>> LookUpPods(const std::string& kubelet_dir,
                                                       std::span<const Owner> pods);

/// Since it last started. Zero while it has no socket.
std::chrono::nanoseconds KubeletAge(const std::string& kubelet_dir);

}  // namespace gpuward::kube
