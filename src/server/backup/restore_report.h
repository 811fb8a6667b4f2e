// Puts into words what a restore is about to undo, and what it cannot know. It does no I/O.
#pragma once

#include <string>

#include "server/backup/comparison.h"

namespace gpuward::server::backup {

/// Returns whole lines, which are safe to print on a terminal.
std::string DescribeRestore(const RestorePlan& plan, const Comparison& comparison);

}  // namespace gpuward::server::backup
