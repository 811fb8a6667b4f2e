// The words about a comparison of nodes that `gpuward nodes diff` and the API share. These
// functions do no I/O.
#pragma once

#include <span>
#include <string>
#include <vector>

#include "model/node_diff.h"

namespace gpuward {

/// Returns text such as "4 nodes with 8 x H100 80GB HBM3".
std::string DescribeGroup(const NodeGroup& group);

/// Returns text such as "gpu[01-04]" or "gpu07, GPU 2". Only a mixed group needs the model.
std::string DescribePlace(const NodeGroup& group, std::span<const std::string> nodes,
                          const GpuSubset& gpus);

/// Returns text such as "power limit 500 W, usually 700 W".
std::string DescribeDifference(const Difference& difference);

/// Returns text such as "not compared: the node is not connected".
std::string DescribeNotCompared(const NotCompared& gap);

/// Returns a line for each set of nodes that report the same GPUs.
std::vector<std::string> DescribeDuplicates(std::span<const SharedUuid> duplicates);

/// Returns whole sentences that say how many nodes were compared, and how many of them differ.
std::string SummarizeDiff(const NodeDiff& diff);

}  // namespace gpuward
