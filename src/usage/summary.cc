#include "usage/summary.h"

#include <algorithm>

namespace gpuward {

void AddGap(UsageSummary& summary, Gap gap) {
  if (gap.end <= gap.start) return;
  std::vector<Gap>& gaps = summary.gaps;
  const auto overlaps = [&](const Gap& other) {
    return other.start <= gap.end && gap.start <= other.end;
  };
  const auto first = std::ranges::find_if(gaps, overlaps);
  if (first == gaps.end()) {
    if (gaps.size() < UsageSummary::kMaxGaps)
      gaps.insert(std::ranges::upper_bound(gaps, gap.start, {}, &Gap::start), gap);
    return;
  }
  const auto after = std::find_if_not(first, gaps.end(), overlaps);
  first->start = std::min(first->start, gap.start);
  first->end = std::max(std::prev(after)->end, gap.end);
  gaps.erase(first + 1, after);
}

}  // namespace gpuward
