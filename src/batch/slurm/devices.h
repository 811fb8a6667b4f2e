// Maps Slurm's GPU numbers to this node's devices. Slurm knows a device by its device files.
#pragma once

#include <string>
#include <vector>

#include "batch/slurm/config_files.h"
#include "model/device_ref.h"
#include "model/node.h"

namespace gpuward::batch {

/// A device that Slurm can give to a job. It points into the `Node` that it was made from.
struct GresDevice : DeviceRef {
  std::vector<std::string> files;  ///< The device files. Empty if they are not known.
};

/// Returns each undivided GPU and each partition, in the order of the GPUs' indices.
std::vector<GresDevice> GresDevicesOf(const Node& node, const std::string& proc_root);

/// Returns the UUID for each of Slurm's GPU numbers. A number whose device cannot be identified has
/// an empty UUID, or lies beyond the end of the list.
std::vector<std::string> SlurmNumbering(const GresFile& gres, const Node& node,
                                        const std::string& proc_root);

}  // namespace gpuward::batch
