#include "net/http/message.h"

#include <algorithm>

#include "base/text/strings.h"

namespace gpuward::net {

std::optional<double> AcceptWeightOf(std::string_view header, std::string_view token) {
  std::optional<double> best;
  if (header.empty()) return best;
  const std::string lower = Lower(header);
  for (const std::string_view item : Split(lower, ',')) {
    const auto parts = Split(item, ';');
    if (Trim(parts.front()) != token) continue;
    double weight = 1;
    for (const std::string_view part : parts) {
      if (Trim(part).starts_with("q=")) weight = ParseNumber(Trim(part).substr(2)).value_or(0);
    }
    best = std::max(best.value_or(0), weight);
  }
  return best;
}

}  // namespace gpuward::net
