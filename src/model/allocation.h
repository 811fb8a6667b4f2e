// What a scheduler may do with a GPU.
#pragma once

#include <optional>

#include "model/gpu.h"

namespace gpuward {

/// Above what an idle GPU or MIG instance shows, and below the smallest CUDA context.
inline constexpr double kIdleMemoryBytes = 100 << 20;

/// An unknown mode is unavailable: guessing could double-book the GPU. One that has no such setting
/// can be shared.
Allocation StateOf(std::optional<ComputeMode> mode, Health health, bool in_use);

/// By its processes. Where they cannot be listed, by its memory and load; and where those are
/// unknown too, it counts as in use.
bool InUse(const Readings& readings);

/// A claim on a whole GPU covers its partitions.
inline bool Covers(const Claim& claim, const std::string& partition_uuid) {
  return claim.partition_uuid.empty() || claim.partition_uuid == partition_uuid;
}

/// Sets the allocation state of the GPU and of its partitions. What is claimed counts as in use.
void Allocate(Gpu& gpu);

}  // namespace gpuward
