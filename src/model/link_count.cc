#include "model/link_count.h"

#include "model/node.h"

namespace gpuward {

bool MayBeInMigMode(const Gpu& gpu) {
  if (TraitsOf(gpu.vendor).partitioning != Partitioning::kMig) return false;
  const Readings& readings = gpu.sample.readings;
  const Reading& mode = readings[Metric::kPartitioningEnabled];
  if (mode) return *mode != 0;
  return mode.error() != Missing::kNotSupported && !readings[Metric::kActiveLinks];
}

bool IsUnreadable(const Gpu& gpu, Metric metric) {
  const Reading& reading = gpu.sample.readings[metric];
  if (IsAbsent(reading, Missing::kDisabled)) return false;
  return !IsUp(gpu) || gpu.sample.suspended || IsAbsent(reading, Missing::kStale) ||
         IsAbsent(reading, Missing::kError);
}

std::optional<int> CountLinksUp(const Gpu& gpu) {
  if (IsUnreadable(gpu, Metric::kActiveLinks) || MayBeInMigMode(gpu)) return std::nullopt;
  const Reading& count = gpu.sample.readings[Metric::kActiveLinks];
  if (count) return static_cast<int>(*count);
  // NVML can leave out the links that it failed to bring up. With the other drivers, a missing
  // count may only mean that a library or a file is out of reach.
  const bool has_none = count.error() == Missing::kNotSupported && TraitsOf(gpu.vendor).uses_nvml;
  return has_none ? std::optional(0) : std::nullopt;
}

}  // namespace gpuward
