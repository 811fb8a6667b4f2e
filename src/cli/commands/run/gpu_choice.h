// Decides which devices `gpuward run --gpus` may take, and which of those are best. These are pure
// functions.
#pragma once

#include <optional>
#include <span>
#include <string>
#include <vector>

#include "model/device_ref.h"
#include "model/node.h"

namespace gpuward::cli {

struct GpuRequest {
  std::size_t count = 1;
  /// With this, a device may have other processes. Without it, the device must have none at work.
  std::optional<double> free_memory_bytes = {};
  Owner batch_job = {};       ///< The caller's own job. Outside a job, its ID is empty.
  std::string pod_name = {};  ///< The caller's own pod, if it is in one.
};

/// Why a device cannot be given to a request now.
struct Obstacle {
  std::string reason;       ///< It follows the device's name, as in "claimed by job 42".
  bool is_lasting = false;  ///< It does not end when other people's work does.
  std::string advice = {};  ///< What the caller can do about a lasting obstacle.
};

/// An undivided GPU or a partition that the caller can see.
struct Candidate {
  /// Whether the device suits the request, now or once other people's work has ended.
  bool CouldServe() const { return !obstacle || !obstacle->is_lasting; }

  DeviceRef device;
  std::optional<Obstacle> obstacle = {};
  bool is_callers_own = false;  ///< The caller's own job or pod has the device.
};

/// Whether the scheduler has given the device to the caller's own job or pod.
bool IsCallersOwn(DeviceRef device, const GpuRequest& request);

/// Whether the GPU's state is known. If it is not, nobody can tell when it will be again.
bool IsReporting(const Gpu& gpu);

/// Judges the device's health, compute mode, claims, processes and memory. It ignores the holds of
/// other runs, because a snapshot's view of those is out of date.
std::optional<Obstacle> ObstacleTo(DeviceRef device, const GpuRequest& request);

/// Whether the candidates will be enough once the work on them has ended.
bool CanEverBeMet(std::span<const Candidate> candidates, const GpuRequest& request);

/// Says what to do about a request that can never be met. The text is empty if nothing would help.
std::string AdviseOnRequest(const Node& node, std::span<const Candidate> candidates);

/// Returns `request.count` candidates that have no obstacle, in the node's order, or none if there
/// are too few. In order of weight, it prefers one model, whole GPUs, idle devices, devices without
/// warnings, the model with the most memory, and the best connected set.
std::vector<DeviceRef> ChooseDevices(const Node& node, std::span<const Candidate> candidates,
                                     const GpuRequest& request);

/// Returns text such as "GPU 0, GPU 2" or "GPU 1 MIG 9".
std::string NameDevices(std::span<const DeviceRef> devices);

/// Returns text such as "GPU 0, GPU 1: in use; GPU 2: claimed by job 42; GPU 3: free".
std::string DescribeCandidates(std::span<const Candidate> candidates);

}  // namespace gpuward::cli
