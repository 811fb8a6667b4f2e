// The short names of a GPU's model and of a partition, for tables and sentences.
#pragma once

#include <string>
#include <string_view>

namespace gpuward {

/// Drops the vendor, or the code name that pci.ids puts first: "DG2 [Arc A380]" becomes "Arc A380".
/// Returns "-" for an empty name.
std::string ShortModelName(std::string_view name);

/// Returns text such as "MIG 3".
std::string PartitionName(std::string_view partition_uuid, int gpu_instance);

}  // namespace gpuward
