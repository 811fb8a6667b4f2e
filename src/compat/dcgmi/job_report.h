// A job's summary as `dcgmi stats -j` lays it out.
#pragma once

#include <string>

#include "model/node.h"
#include "usage/summary.h"

namespace gpuward::compat::dcgmi {

/// One table for the job, or with `verbose` one for each of its GPUs and MIG instances.
std::string JobReport(const Node& node, const UsageSummary& summary, bool verbose);

}  // namespace gpuward::compat::dcgmi
