// The main program of the TORQUE front. The name of the link that runs it selects the command.

#include <csignal>

#include "compat/torque/commands.h"
#include "config/fleet_access.h"

namespace gpuward::compat {

Result<api::FleetClient> ConnectToFleet(const std::string& server) {
  const config::FleetAccess access = TRY(config::FindFleetAccess(TRY(config::Load(
      server.empty() ? config::FlagValues() : config::FlagValues{{"server", server}}))));
  signal(SIGPIPE, SIG_IGN);
  return api::FleetClient::Open(access.servers, access.token, access.authorities);
}

namespace {

template <typename Request>
ExitStatus Run(int (*command)(const Request&), const Result<Request>& request,
               int status_if_misused) {
  if (!request) fmt::print(stderr, "{}", request.error().message);
  return static_cast<ExitStatus>(request ? command(*request) : status_if_misused);
}

}  // namespace
}  // namespace gpuward::compat

int main(int argc, char** argv) {
  using namespace gpuward;
  using namespace gpuward::compat;
  return RunProgram([&]() -> Result<ExitStatus> {
    const std::span<char*> words(argv, argv + argc);
    const std::string_view path = argv[0];
    const std::string_view name = path.substr(path.rfind('/') + 1);
    if (name == "qgpumode") return Run(ChangeGpu, ParseQgpuMode(words), 2);
    if (name == "qgpureset") return Run(ChangeGpu, ParseQgpuReset(words), 2);
    if (name == "pbsnodes") return Run(PbsNodes, ParsePbsNodes(words), 1);
    return BadInput("gpuward-torque must be run as pbsnodes, qgpumode or qgpureset",
                    "for example, run `gpuward compat -- pbsnodes`");
  });
}
