// Renders repairs for people to read.
#pragma once

#include <span>

#include "cli/render/terminal.h"
#include "model/repair_list.h"

namespace gpuward::cli {

/// Returns text such as "GPU 2" or "gpu07, GPU 2".
std::string NameOfRepairedGpu(const ListedRepair& listed, bool with_node);

/// Returns one line, without its end, that has the repair's step and what the step waits for.
std::string DescribeRepairStep(const ListedRepair& listed, bool with_node);

/// Returns a table of the repairs, followed by their messages and what the operator should do.
std::string ShowRepairs(std::span<const ListedRepair> repairs, bool with_node,
                        const Terminal& terminal);

}  // namespace gpuward::cli
