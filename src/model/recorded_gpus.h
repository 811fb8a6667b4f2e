// Selects GPUs in stored records, which identify a GPU only by its index and its UUID.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "model/selector.h"

namespace gpuward {

class RecordedGpuFilter {
 public:
  /// Returns nothing unless each of the comma-separated selectors is an index, a range or a UUID.
  static std::optional<RecordedGpuFilter> Parse(std::string_view text);

  bool Admits(std::optional<int> index, const std::string& uuid) const;

 private:
  std::vector<Selector> selectors_;
};

}  // namespace gpuward
