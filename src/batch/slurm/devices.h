// What a scheduler can hand out, and the device files by which it knows each.
#pragma once

#include <string>
#include <vector>

#include "batch/slurm/config_files.h"
#include "model/node.h"

namespace gpuward::cli {

/// It refers to its node.
struct Device {
  const std::string& Uuid() const { return partition ? partition->uuid : gpu->identity.uuid; }

  const Gpu* gpu;
  const Partition* partition;  ///< Null for a whole GPU.
  std::vector<std::string> files;
};

/// Each GPU that is not divided, or else its partitions, in the order of the indices. Those whose
/// files are not known have none.
std::vector<Device> DevicesOf(const Node& node, const std::string& proc_root);

/// The UUID of each of Slurm's GPU numbers. Empty for one that is not among the node's GPUs.
std::vector<std::string> SlurmNumbering(const GresFile& gres, const Node& node,
                                        const std::string& proc_root);

}  // namespace gpuward::cli
