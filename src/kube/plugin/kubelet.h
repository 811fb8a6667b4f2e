// What can be learnt from kubelet's directory: who holds which device, and which other plugins run.
// It all blocks.
#pragma once

#include <chrono>
#include <map>
#include <string>
#include <vector>

#include "kube/plugin/wire.h"

namespace gpuward::kube {

struct PodListing {
  std::vector<wire::HeldDevice> held = {};
  // Since boot.
  std::chrono::nanoseconds answered_at{};
  std::chrono::nanoseconds complete_at{};  ///< As in `Holdings`.
  std::string trouble = {};
};

/// Nothing is dropped from `last` while kubelet does not answer, or may not know all its pods yet.
/// `pod_logs` is the folder whose entries' names give the pods' UIDs.
PodListing ListPods(const std::string& kubelet_dir, const std::string& pod_logs, PodListing last);

/// Whether it has been up for so long that it knows its pods, and other plugins are back.
bool KubeletHasSettled(const std::string& kubelet_dir);

/// The vendors whose own plugins are listening, each with its socket's name.
std::map<Vendor, std::string> VendorsPlugins(const std::string& kubelet_dir);

}  // namespace gpuward::kube
