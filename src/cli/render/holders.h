// Renders who holds a fleet node's GPUs.
#pragma once

#include <span>
#include <string>

#include "cli/render/terminal.h"
#include "model/holders.h"

namespace gpuward::cli {

/// Returns one line such as "0-3 slurm 42 (ada, physics); 5 processes (bob)", or an empty string.
std::string SummarizeHolders(std::span<const GpuSummary> gpus);

/// Returns a blank line and a table, or an empty string if none of `gpus` has a holder.
std::string RenderHolders(std::span<const Gpu> gpus, const HoldersByUuid& holders,
                          const Terminal& terminal);

}  // namespace gpuward::cli
