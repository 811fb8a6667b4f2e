// Formats a job's summary as `dcgmi stats -j` does.
#pragma once

#include <string>

#include "model/node.h"
#include "usage/summary.h"

namespace gpuward::compat::dcgmi {

/// Returns one table for the whole job. With `verbose`, returns a table for each GPU and MIG
/// instance.
std::string JobReport(const Node& node, const UsageSummary& summary, bool verbose);

}  // namespace gpuward::compat::dcgmi
