// The names and figures that the sentences of several rules have in common.
#pragma once

#include <span>
#include <string>

#include "model/diagnosis.h"

namespace gpuward {

/// Returns "GPU 1", "rank 5 (GPU 1)" or "rank 5 (GPU 1 of gpu03)".
std::string DisplayName(const JobGpu& gpu);

/// Names the first GPU and counts the rest: "GPU 1" or "GPU 1 and 2 more GPUs".
std::string DisplayName(std::span<const JobGpu> gpus);

std::string Percent(double ratio);

}  // namespace gpuward
