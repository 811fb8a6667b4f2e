// Formats nvidia-smi's human-readable output. Programs parse this output too, so it must match the
// original exactly.
#pragma once

#include <string>

#include "compat/device_listing.h"

namespace gpuward::compat::smi {

/// Returns the default table. `shown` holds the devices of `listing` that the user selected.
std::string Table(const DeviceListing& listing, std::span<const ListingEntry> shown);
/// Returns a line for each GPU whose InfoROM is corrupt. These lines follow the table.
std::string InforomWarnings(std::span<const ListingEntry> shown);
/// Returns the output of -L.
std::string GpuList(const DeviceListing& listing, std::span<const ListingEntry> shown);
/// Returns the output of --version.
std::string Versions(const DeviceListing& listing);

}  // namespace gpuward::compat::smi
