// The compute modes that batch jobs have borrowed, and the file that keeps them.
#pragma once

#include <map>
#include <string>
#include <string_view>

namespace gpuward::agent {

struct ComputeModeOverride {
  bool operator==(const ComputeModeOverride&) const = default;

  std::string before;
  std::string lent;
  std::string job;
  bool returned = false;  ///< It is not stored.
};

using ComputeModeOverrides = std::map<std::string, ComputeModeOverride>;  ///< By the GPU's UUID.

/// None if the text is of another version. A damaged line is passed over.
ComputeModeOverrides ParseLoans(std::string_view text);
std::string LoansText(const ComputeModeOverrides& loans);

}  // namespace gpuward::agent
