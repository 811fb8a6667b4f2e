// The command `gpuward repair breaker`.

#include "api/repair_documents.h"
#include "base/time/timestamp.h"
#include "cli/commands/fleet/commands.h"
#include "cli/render/terminal.h"
#include "model/repair_text.h"
#include "wire/fleet/repairs.h"

namespace gpuward::cli {
namespace {

std::string ShowBreaker(const BreakerStatus& status, const Terminal& terminal) {
  const auto [summary, details, action] = DescribeBreaker(status);
  const std::string since =
      status.stopped_at ? " since " + FormatLocalTime(*status.stopped_at) : "";
  std::string text = terminal.Wrap(summary + since + ".",
                                   status.stopped_at ? TextStyle::kRed : TextStyle::kGreen, 2);
  for (const std::string& line : details) text += terminal.Wrap(line, TextStyle::kNone, 2);
  if (!action.empty()) text += terminal.Wrap(action + ".", TextStyle::kNone, 2);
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
