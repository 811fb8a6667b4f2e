// gpuward-fleet, which gpuward executes for a command that needs the fleet's server. An agent or a
// server starts it to deliver a notification, and an agent starts it to push over OTLP.

#include <csignal>
#include <map>

#include "cli/commands/fleet/commands.h"
#include "cli/source/fleet/fleet_source.h"
#include "export/otlp/http_sender.h"
#include "export/otlp/sender_messages.h"
#include "notify/delivery_process.h"
#include "notify/webhook.h"

namespace gpuward::cli {
namespace {

Result<ExitStatus> RunOnFleet(const DelegatedCommand& call) {
  const std::map<std::string, decltype(&ListNodes)> fleet_only{
      {"nodes", ListNodes},
      {"nodes declare", DeclareNodes},
      {"nodes diff", CompareNodes},
      {"nodes drain", ChangeNodeState},
      {"nodes resume", ChangeNodeState},
      {"nodes revoke", ChangeNodeState},
      {"nodes remove", ChangeNodeState},
      {"card", ShowCard},
      {"notify add", AddNotificationTarget},
      {"notify list", ListNotificationTargets},
      {"notify test", TestNotificationTarget},
      {"notify remove", RemoveNotificationTarget},
      {"repair breaker", ShowOrResetBreaker},
      {"token create", CreateToken},
      {"token list", ListTokens},
      {"token revoke", RevokeToken},
      {"join", JoinFleet}};
  if (!call.run_on_source && !fleet_only.contains(call.name))
    return BadInput("this program cannot run that command", "run `gpuward " + call.name + "`");
  signal(SIGPIPE, SIG_IGN);
  if (call.name == "notify test") {
    if (const auto status = TRY(TestTargetInConfig(call))) return *status;
  }
  api::FleetClient client = TRY(OpenFleetClient(call.common));
  Result<ExitStatus> outcome = call.run_on_source
                                   ? call.run_on_source(*NewFleetSource(client, call.common))
                                   : fleet_only.at(call.name)(client, call);
  if (!outcome && outcome.error().system_code == EPIPE)
    return static_cast<ExitStatus>(128 + SIGPIPE);
  return outcome;
}

}  // namespace
}  // namespace gpuward::cli

int main(int argc, char** argv) {
  using namespace gpuward;
  if (argc == 2 && argv[1] == notify::kDeliverArgument) {
    signal(SIGPIPE, SIG_IGN);
    return RunProgram(notify::RunDeliveryProcess);
  }
  if (argc == 2 && argv[1] == exporter::otlp::kSenderArgument) {
    signal(SIGPIPE, SIG_IGN);
    return RunProgram(exporter::otlp::RunSenderProcess);
  }
  return RunProgram([&] { return cli::RunCommandLine({argv + 1, argv + argc}, cli::RunOnFleet); });
}
