#include "model/recorded_gpus.h"

#include <algorithm>

namespace gpuward {

std::optional<RecordedGpuFilter> RecordedGpuFilter::Parse(std::string_view text) {
  auto selectors = ParseSelectors(text);
  const auto is_supported = [](const Selector& s) {
    return s.by == Selector::By::kUuid || (s.IsPositional() && !s.vendor);
  };
  if (!selectors || !std::ranges::all_of(*selectors, is_supported)) return std::nullopt;
  RecordedGpuFilter filter;
  filter.selectors_ = *std::move(selectors);
  return filter;
}

bool RecordedGpuFilter::Admits(std::optional<int> index, const std::string& uuid) const {
  const Gpu gpu{.index = index, .identity = {uuid}};
  return std::ranges::any_of(selectors_,
                             [&](const Selector& selector) { return Matches(selector, gpu); });
}

}  // namespace gpuward
