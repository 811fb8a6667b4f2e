// Encodes and decodes kubelet's protobuf messages of deviceplugin/v1beta1 and podresources/v1.
// These are pure functions.
#pragma once

#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "base/error.h"
#include "kube/offer/offer.h"
#include "kube/offer/preference.h"

namespace gpuward::kube::messages {

/// Kubelet rejects a larger message, and reports that only in its own log.
inline constexpr std::size_t kMaxMessageBytes = std::size_t{4} << 20;

std::string RegisterRequest(std::string_view socket_name, std::string_view name,
                            const OfferedResource& resource);
std::string DevicePluginOptions(const OfferedResource& resource);
std::string ListAndWatchResponse(const OfferedResource& resource);
/// Returns the largest size that the resource's `ListAndWatchResponse` can have, whatever the
/// health of its devices. It assumes that IDs of `IdStyle::kShort` are always healthy.
std::size_t MaxListBytes(const OfferedResource& resource);

using DeviceIdsByContainer = std::vector<std::vector<std::string>>;

Result<std::vector<PreferenceRequest>> ReadPreferredAllocationRequest(std::string_view message);
std::string PreferredAllocationResponse(const DeviceIdsByContainer& containers);

Result<DeviceIdsByContainer> ReadAllocateRequest(std::string_view message);
std::string AllocateResponse(std::span<const ContainerEdits> containers);

/// A device ID that kubelet lists for a container.
struct HeldDevice {
  Owner pod;  ///< Kubelet gives the pod's names, and not its UID.
  std::string resource;
  std::string id;
  std::string claim = {};  ///< The claim as "namespace/name", if the device came through DRA.

  bool operator==(const HeldDevice&) const = default;
};

/// The pods in one answer of the pod-resources API, and their devices.
struct PodResources {
  std::vector<Owner> pods = {};
  std::vector<HeldDevice> held = {};
  /// The ranges also cover the IDs that are left out of `held` because there are too many.
  IdRangesByResource id_ranges = {};
};

Result<std::vector<std::string>> ReadPreStartContainerRequest(std::string_view message);

std::string GetPodResourcesRequest(const Owner& pod);
/// Decodes the answer to either List or Get.
Result<PodResources> ReadPodResourcesResponse(std::string_view message);

}  // namespace gpuward::kube::messages
