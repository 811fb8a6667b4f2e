// The sizes of MIG instance that each model of GPU offers. The driver lists them only while MIG is
// switched on, so they come from a table.
#pragma once

#include <optional>
#include <string_view>

namespace gpuward {

struct GpuNeeds {
  double memory_bytes = 0;
  double share_of_sms = 0;
};

/// Returns a name such as "2g.20gb". Returns nothing if the model is not in the table, or if only
/// the whole GPU is large enough.
std::optional<std::string_view> SmallestMigProfile(std::string_view model,
                                                   double memory_total_bytes, GpuNeeds needs);

}  // namespace gpuward
