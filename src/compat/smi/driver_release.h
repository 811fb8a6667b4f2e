// nvidia-smi's output changes from one release of the driver to the next, and the front follows the
// node's driver. These functions keep no state.
#pragma once

#include <compare>
#include <cstdint>
#include <string>
#include <string_view>

#include "compat/device_listing.h"

namespace gpuward::compat::smi {

/// The first two numbers of a driver's version, such as 535 and 161 for 535.161.07.
struct DriverRelease {
  std::uint16_t branch = 0;
  std::uint16_t update = 0;

  auto operator<=>(const DriverRelease&) const = default;
};

/// The release whose layout is used for other vendors' GPUs.
inline constexpr DriverRelease kDefaultRelease{590};

DriverRelease ReleaseOf(const DeviceListing& listing);

/// Returns `name` as `release` spells it. Before 535, clock events were called clock throttles.
std::string NameIn(DriverRelease release, std::string_view name);

}  // namespace gpuward::compat::smi
