// Reads the parts of Slurm's gres.conf and slurm.conf that decide which GPU a number means.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "base/error.h"

namespace gpuward::batch {

/// One `gpu` entry of a node's `Gres=`.
struct GresCount {
  std::string type;  ///< The type in lower case. Empty means any type.
  std::uint64_t count = 0;
};

/// What Slurm's config files say about one node's GPUs.
struct GresFile {
  /// Each GPU's device files. Without AutoDetect, they are in the order of Slurm's numbers.
  std::vector<std::vector<std::string>> gpus;
  std::string auto_detect;             ///< The AutoDetect method in lower case. Empty if it is off.
  std::vector<GresCount> counts = {};  ///< Empty if slurm.conf does not list the node.
};

/// Reads the lines that apply to `node`, following `Include`. Slurm orders the types as the node's
/// `Gres=` in slurm.conf does, and each type's GPUs as their lines in gres.conf. If slurm.conf does
/// not list the node, only the order of the lines counts.
Result<GresFile> ReadGresFile(const std::string& path, const std::string& slurm_conf,
                              const std::string& node);

/// Expands "gpu[01-02,7],login" to gpu01, gpu02, gpu7 and login. It fails on over 100,000 names.
Result<std::vector<std::string>> ExpandHostList(std::string_view list);

}  // namespace gpuward::batch
