// Keeps a device from being offered in a new way while a pod still holds it in the old way. For
// example, a GPU that a pod holds whole must not be offered as replicas. It is for one thread at a
// time.
#pragma once

#include <chrono>
#include <map>
#include <string>
#include <vector>

#include "base/error.h"
#include "kube/offer/assignment.h"
#include "kube/offer/offer.h"

namespace gpuward::kube {

/// One device that one container holds.
struct PodAllocation {
  Owner pod;
  std::string resource;
  std::string device_id;
  DeviceRef device;
  /// If the container was given a partition that has since been deleted, this is that partition's
  /// UUID, and `device` is its GPU.
  std::string deleted_partition = {};
  /// Whether the pod only might hold the device, or holds it for a container that has not started.
  bool presumed = false;
  std::string claim = {};  ///< The DRA claim as "namespace/name", or empty.
  // These two are the container's share, if it was given only part of the device.
  std::optional<double> memory_bytes = {};
  std::optional<double> utilization_ratio = {};
};

/// All the devices that containers hold, and how complete that knowledge is.
struct PodAllocations {
  std::vector<PodAllocation> all = {};
  /// A time since boot. The list has every allocation that kubelet had made by then.
  std::chrono::nanoseconds complete_at{};
  bool unknown = false;  ///< Whether kubelet is running, but has not yet listed its pods.
};

/// Remembers the terms on which each device was last offered: its resource, its replicas and its
/// memory factor (the MiB in one unit of Volcano's vgpu-memory). The terms are stored because a
/// device ID does not show them. For example, "card0-0" is a whole GPU, and is also the first of
/// ten replicas.
class ReofferGuard {
 public:
  static constexpr std::string_view kAwaitsKubelet =
      "kubelet has not yet reported which pods hold the device";

  /// Loads the stored terms. Returns a guard with no terms if the file does not exist.
  static Result<ReofferGuard> Read(const std::string& path);
  std::string Json() const;

  /// Records the new terms for this device and returns an empty string, or returns why the device
  /// cannot be offered on those terms yet.
  std::string Admit(const ResourceAssignment& assignment, const OfferedDevice& offered,
                    const PodAllocations& allocations, std::chrono::nanoseconds now);

  bool WasOffered(const DeviceRef& device) const { return terms_.contains(device.Uuid()); }

  bool HasOfferedVgpus() const;

  /// Returns the MiB in one memory unit of the GPU's vGPUs. Returns no value unless the GPU was
  /// last offered to Volcano.
  std::optional<int> MemoryFactorOf(const Gpu& gpu) const;

  /// Returns whether the GPU was offered as partitions, and now reports none because it is down.
  bool HidesPartitions(const Gpu& gpu) const;

  /// If the allocation is of a deleted partition, fills in its `device` and `deleted_partition` and
  /// returns true.
  bool ResolveDeletedPartition(const Node& node, PodAllocation& allocation) const;

  /// Drops the stored terms of deleted partitions that no pod holds any longer.
  void ForgetDeletedPartitions(const Node& node, const PodAllocations& allocations);

 private:
  struct Terms {
    std::string gpu_uuid;
    std::string resource;
    int replicas;
    std::string id;  // The `OfferedDevice::id`.
    int memory_factor = 1;
  };

  /// Returns a message that says why the allocation blocks the wanted terms.
  std::string Describe(const PodAllocation& allocation, const Terms& wanted) const;

  std::map<std::string, Terms> terms_;  // The key of both maps is the device's UUID.
  std::map<std::string, std::chrono::nanoseconds> waiting_since_;
};

}  // namespace gpuward::kube
