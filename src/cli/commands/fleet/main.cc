// gpuward-fleet, which gpuward becomes for a command that needs the fleet's server.

#include <csignal>
#include <map>

#include "base/system/process.h"
#include "cli/commands/fleet/commands.h"
#include "config/fleet_access.h"

namespace gpuward::cli::fleet {
namespace {

Result<ExitStatus> Run(const FleetCall& call) {
  const std::map<std::string, Result<ExitStatus> (*)(FleetClient&, const FleetCall&)> commands{
      {"list", List},
      {"health", ShowHealth},
      {"events", Events},
      {"audit", Audit},
      {"nodes", Nodes},
      {"nodes declare", Declare},
      {"nodes drain", Decide},
      {"nodes resume", Decide},
      {"nodes revoke", Decide},
      {"nodes remove", Decide},
      {"token create", CreateToken},
      {"token list", ListTokens},
      {"token revoke", RevokeToken},
      {"join", JoinFleet}};
  const config::FleetAccess access =
      TRY(config::FindFleet(TRY(config::Load(call.invocation.flags))));
  FleetClient client = TRY(FleetClient::Open(access.servers, access.token, access.authorities));
  signal(SIGPIPE, SIG_IGN);
  Result<ExitStatus> outcome = commands.contains(call.command)
                                   ? commands.at(call.command)(client, call)
                                   : Control(client, call);
  if (!outcome && outcome.error().system_code == EPIPE)
    return static_cast<ExitStatus>(128 + SIGPIPE);
  return outcome;
}

}  // namespace
}  // namespace gpuward::cli::fleet

int main(int argc, char** argv) {
  using namespace gpuward;
  return RunProgram([&] { return cli::RunCommandLine({argv + 1, argv + argc}, cli::fleet::Run); });
}
