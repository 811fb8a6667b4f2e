// Kubelet's messages: deviceplugin/v1beta1 and podresources/v1.
#pragma once

#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "base/error.h"
#include "kube/offer/offer.h"
#include "kube/offer/preference.h"

namespace gpuward::kube::messages {

/// Kubelet takes no larger message, and only its own log says so.
inline constexpr std::size_t kLargestForKubelet = std::size_t{4} << 20;

std::string RegisterRequest(std::string_view socket_name, std::string_view name,
                            const Resource& resource);
std::string DevicePluginOptions(const Resource& resource);
std::string ListAndWatchResponse(const Resource& resource);
/// No `ListAndWatchResponse` of the resource is larger, whatever its health. Short IDs are never
/// unhealthy.
std::size_t LargestListOf(const Resource& resource);

/// Each container's device IDs.
using Devices = std::vector<std::vector<std::string>>;

Result<std::vector<Wish>> ReadPreferredAllocationRequest(std::string_view message);
std::string PreferredAllocationResponse(const Devices& containers);

Result<Devices> ReadAllocateRequest(std::string_view message);
std::string AllocateResponse(std::span<const Grant> containers);

struct HeldDevice {
  Owner pod;  ///< By its names.
  std::string resource;
  std::string id;
  std::string claim = {};  ///< "namespace/name", if it came through DRA.

  bool operator==(const HeldDevice&) const = default;
};

struct PodResources {
  std::vector<Owner> pods = {};
  std::vector<HeldDevice> held = {};
  IdRangesByResource id_ranges = {};  ///< These cover the IDs that are too many for `held` too.
};

Result<std::vector<std::string>> ReadPreStartContainerRequest(std::string_view message);

std::string GetPodResourcesRequest(const Owner& pod);
/// Of List, or of Get.
Result<PodResources> ReadPodResourcesResponse(std::string_view message);

}  // namespace gpuward::kube::messages
