// Slurm's gres.conf and slurm.conf, as far as they decide which GPU a number means.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "base/error.h"

namespace gpuward::cli {

/// One `gpu` entry of a node's `Gres=`.
struct GpuCount {
  std::string type;  ///< In lower case. Empty for any.
  std::uint64_t count = 0;
};

struct GresFile {
  /// Each GPU's device files, in the order of Slurm's numbers unless it detects them.
  std::vector<std::vector<std::string>> gpus;
  std::string auto_detect;            ///< In lower case. Empty if it is off.
  std::vector<GpuCount> counts = {};  ///< Empty where slurm.conf does not have the node.
};

/// From the lines that apply to `node`, and those of included files. Slurm takes the types in the
/// order of the node's `Gres=` in slurm.conf, and each type's GPUs in the order of their lines.
/// Where slurm.conf does not have the node, the lines alone count.
Result<GresFile> ReadGresFile(const std::string& path, const std::string& slurm_conf,
                              const std::string& node);

/// "gpu[01-02,7],login" is gpu01, gpu02, gpu7 and login. At most 100,000.
Result<std::vector<std::string>> ExpandHostList(std::string_view list);

}  // namespace gpuward::cli
