// The command `gpuward repair breaker`.

#include "api/repair_documents.h"
#include "base/time/timestamp.h"
#include "cli/commands/fleet/commands.h"
#include "cli/render/terminal.h"
#include "model/host_ranges.h"
#include "wire/fleet/repairs.h"

namespace gpuward::cli {
namespace {

/// Returns text such as "2 (gpu[01-02])".
std::string CountAndNames(const std::vector<std::string>& nodes) {
  return nodes.empty() ? "0" : fmt::format("{} ({})", nodes.size(), FoldHostNames(nodes));
}

std::string ShowBreaker(const BreakerStatus& status, const Terminal& terminal) {
  const auto minutes = status.failure_window / std::chrono::minutes(1);
  std::string text;
  const auto add = [&](const std::string& line, TextStyle style = TextStyle::kNone) {
    text += terminal.Wrap(line, style, 2);
  };
  if (status.stopped_at) {
    add(fmt::format("All repair has been stopped since {}.", FormatLocalTime(*status.stopped_at)),
        TextStyle::kRed);
    add("Nodes that failed together: " + CountAndNames(status.stopped_by));
  } else {
    add(fmt::format("Repairs may go ahead. They stop if {} nodes fail within {} minutes.",
                    status.stop_at_failures, minutes),
        TextStyle::kGreen);
    add(fmt::format("Nodes that failed in the last {} minutes: {}", minutes,
                    CountAndNames(status.recently_failed)));
  }
  add(fmt::format("Nodes in repair, of at most {}: {}", status.max_in_repair,
                  CountAndNames(status.in_repair)));
  add("Nodes that are waiting: " + CountAndNames(status.waiting));
  if (status.stopped_at) {
    add("Look for a common cause, such as power, cooling or a new driver. Then run `gpuward repair "
        "breaker --reset`.");
  }
  return text;
}

}  // namespace

Result<ExitStatus> ShowOrResetBreaker(api::FleetClient& client, const DelegatedCommand& call) {
  const std::string answer =
      TRY(call.parameters.contains("reset") ? client.Call("POST", api::kBreakerResetRoute, {})
                                            : client.Call("GET", api::kBreakerRoute, {}));
  const BreakerStatus status = TRY(wire::DecodeBreakerStatus(answer));
  return Print(call.common.json ? api::BreakerJson(status)
                                : ShowBreaker(status, Terminal::OfStdout()));
}

}  // namespace gpuward::cli
