// Names the holders of a GPU, for the commands and the web page alike.
#pragma once

#include <string>

#include "model/gpu.h"

namespace gpuward {

struct GpuHolder;

/// Returns text such as "slurm 42" or "pod ml/train-0".
std::string ShowOwner(const Owner& owner);

/// Returns the same for a holder, or "processes" if it has no owner.
std::string ShowHolder(const GpuHolder& holder);

/// Adds the user and the account where they are known, as in "slurm 42 (ada, physics)".
std::string ShowHolderWithUser(const GpuHolder& holder);

}  // namespace gpuward
