#include "server/repair/breaker_limits.h"

#include <algorithm>
#include <climits>

#include "base/text/strings.h"

namespace gpuward::server {

Result<NodeCount> NodeCount::Parse(std::string_view flag, std::string_view text, int minimum) {
  if (text.ends_with('%')) {
    const double percent = ParseNumber(text.substr(0, text.size() - 1)).value_or(0);
    if (percent > 0 && percent <= 100) return NodeCount{minimum, percent};
  } else if (const std::int64_t nodes = ParseInteger(text).value_or(0);
             nodes >= minimum && nodes <= INT_MAX) {
    return NodeCount{static_cast<int>(nodes)};
  }
  return BadInput(fmt::format("{}: {} is neither a number of nodes from {} nor a percentage above "
                              "0% and up to 100%",
                              flag, Quoted(text), minimum),
                  "write it like 8 or 5%");
}

int NodeCount::Of(int fleet_size) const {
  return std::max(nodes, static_cast<int>(fleet_size * percent / 100));
}

}  // namespace gpuward::server
