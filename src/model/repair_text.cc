#include "model/repair_text.h"

#include <fmt/format.h>

#include "model/host_ranges.h"

namespace gpuward {
namespace {

constexpr std::string_view kNotConnected = "the node is not connected, and this is its last report";

/// Returns text such as "2 (gpu[01-02])".
std::string CountAndNames(const std::vector<std::string>& nodes) {
  return nodes.empty() ? "0" : fmt::format("{} ({})", nodes.size(), FoldHostNames(nodes));
}

}  // namespace

std::string DetailsOf(const ListedRepair& listed) {
  std::string text = listed.repair.message;
  if (!listed.is_current && !listed.repair.HasEnded())
    text += text.empty() ? std::string(kNotConnected) : fmt::format(" ({})", kNotConnected);
  return text;
}

BreakerText DescribeBreaker(const BreakerStatus& status) {
  const auto minutes = status.failure_window / std::chrono::minutes(1);
  BreakerText text;
  if (status.stopped_at) {
    text.summary = "All repair has been stopped";
    text.details.push_back("Nodes that failed together: " + CountAndNames(status.stopped_by));
    text.action =
        "Look for a common cause, such as power, cooling or a new driver. Then run `gpuward repair "
        "breaker --reset`";
  } else {
    text.summary = fmt::format("Repairs may go ahead. They stop if {} nodes fail within {} minutes",
                               status.stop_at_failures, minutes);
    text.details.push_back(fmt::format("Nodes that failed in the last {} minutes: {}", minutes,
                                       CountAndNames(status.recently_failed)));
  }
  text.details.push_back(fmt::format("Nodes in repair, of at most {}: {}", status.max_in_repair,
                                     CountAndNames(status.in_repair)));
  text.details.push_back("Nodes that are waiting: " + CountAndNames(status.waiting));
  return text;
}

}  // namespace gpuward
