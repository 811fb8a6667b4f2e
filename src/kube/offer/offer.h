// What gpuward offers to kubelet. These are plain values, from which kubelet's calls are answered
// with no I/O.
#pragma once

#include <map>
#include <memory>
#include <optional>
#include <set>
#include <string>
#include <string_view>
#include <tuple>
#include <vector>

#include "config/kube.h"
#include "kube/offer/devices.h"

namespace gpuward::kube {

/// A file of the host, and the path at which a container sees it.
struct FileMapping {
  std::string path;  ///< The path in the container.
  std::string host_path;
  bool writable = false;  ///< It applies only to a mount.

  bool operator==(const FileMapping&) const = default;
};

/// What the runtime adds to a container so that the container can use its devices.
struct ContainerEdits {
  /// Merges `other` into these edits without duplicates. The values of one variable are joined by
  /// commas.
  void Add(const ContainerEdits& other);

  std::vector<FileMapping> devices = {};
  std::vector<FileMapping> mounts = {};
  std::map<std::string, std::string> environment = {};
  std::map<std::string, std::string> annotations = {};
  std::vector<std::string> cdi_devices = {};
};

/// A GPU or a partition as kubelet's list shows it, with all of its replicas. Replicas are several
/// device IDs for the same device, which let several containers share it.
struct OfferedDevice {
  /// How the device IDs of the replicas are written.
  enum class IdStyle {
    kPlain,     ///< "ID", or with replicas "ID::0".
    kNumbered,  ///< "ID-0", even where there is one replica.
    kShort,     ///< Only the replica's number, in as few characters as possible.
  };

  /// Returns the device ID of a replica, as the vendor's own plugin writes it.
  std::string IdOf(int replica) const;
  /// Returns whether `device_id` is the ID of one of the replicas.
  bool Has(std::string_view device_id) const;
  /// Returns the members that kubelet's list shows, for comparison.
  auto ListedFields() const {
    return std::tuple(std::string_view(id), replicas, why_unhealthy.empty(), numa_node);
  }

  std::string id;  ///< The device ID without a replica's number.
  IdStyle id_style = IdStyle::kPlain;
  int replicas = 1;
  bool one_per_container = false;
  std::string why_unhealthy = {};  ///< It is empty if the device is healthy.
  std::optional<int> numa_node = {};
  std::size_t gpu = 0;  ///< The GPU's row in `Offer::affinity`.
  std::shared_ptr<const ContainerEdits> edits = {};
};

/// Summarizes many device IDs. It maps each prefix to one more than the highest number that follows
/// the prefix. A prefix is an `OfferedDevice::id`, and is empty for `IdStyle::kShort`. For example,
/// the IDs "card0-0" and "card0-3" give "card0" the value 4.
using IdRanges = std::map<std::string, int>;
using IdRangesByResource = std::map<std::string, IdRanges>;
/// The upper bound of a range. A list of this many IDs would exceed kubelet's limit on the size of
/// a message.
inline constexpr int kMaxIdsInRange = 1 << 18;

/// Widens the ranges to include a short or a numbered ID. Ignores an ID of any other style.
void AddToRanges(IdRanges& ranges, std::string_view device_id);

/// An offered device, with the GPU or partition that it stands for.
struct ListedDevice {
  DeviceRef device;
  OfferedDevice offered;
};

/// One extended resource of the node, such as nvidia.com/gpu.
struct OfferedResource {
  /// Returns null if the resource has no such device ID.
  const OfferedDevice* Find(std::string_view device_id) const;

  std::vector<OfferedDevice> devices = {};
  /// Whether the devices are particular GPUs. If they are not, any device is as good as another.
  bool is_gpus = true;
  /// Whether this is Volcano's count of vGPUs, for which Volcano's scheduler has chosen the GPUs.
  bool is_vgpu_count = false;
  /// Whether the IDs are only counted, and add nothing to a container.
  bool only_counted = false;
};

inline constexpr std::string_view kDraDriver = "gpuward.io";
// These take the place of a resource's name for a device that DRA or Volcano hands out.
inline constexpr std::string_view kDraResource = "DRA";
inline constexpr std::string_view kVolcanoResource = "Volcano vGPUs";

/// A GPU or a partition that can be allocated to a ResourceClaim.
struct DraDevice {
  /// The device's JSON in a ResourceSlice. It is empty if the device is not published.
  std::string description = {};
  std::string why_not_offered = {};  ///< Why the device is not published.
  std::vector<std::string> cdi_devices = {};
  /// The claims that already hold the device, as "namespace/name".
  std::set<std::string> claims = {};
};

/// Everything that the node offers, as extended resources, as Volcano's vGPUs and through DRA.
struct Offer {
  std::map<std::string, OfferedResource, std::less<>> resources = {};
  /// For each pair of GPUs, how well the two are connected. A higher score is better.
  std::vector<std::vector<int>> affinity = {};
  config::ReplicaPlacement placement = config::ReplicaPlacement::kSpread;
  config::VolcanoPolicy volcano = {};
  std::vector<OfferedDevice> vgpus = {};      ///< The GPUs that Volcano may share out.
  std::map<std::string, DraDevice> dra = {};  ///< The key is the device's DRA name.
};

}  // namespace gpuward::kube
