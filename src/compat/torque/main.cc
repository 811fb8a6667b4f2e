// gpuward-torque, which is run by the name of one of TORQUE's commands.

#include <csignal>

#include "compat/torque/commands.h"
#include "config/fleet_access.h"

namespace gpuward::compat {

Result<api::FleetClient> Connect(const std::string& server) {
  const config::FleetAccess access = TRY(config::FindFleet(
      TRY(config::Load(server.empty() ? config::Flags() : config::Flags{{"server", server}}))));
  signal(SIGPIPE, SIG_IGN);
  return api::FleetClient::Open(access.servers, access.token, access.authorities);
}

}  // namespace gpuward::compat

int main(int argc, char** argv) {
  using namespace gpuward;
  return RunProgram([&]() -> Result<ExitStatus> {
    const std::string_view path = argv[0];
    const std::string_view name = path.substr(path.rfind('/') + 1);
    if (name == "qgpumode") return static_cast<ExitStatus>(compat::QgpuMode(argc, argv));
    if (name == "qgpureset") return static_cast<ExitStatus>(compat::QgpuReset(argc, argv));
    if (name == "pbsnodes") return static_cast<ExitStatus>(compat::PbsNodes(argc, argv));
    return Refuse("gpuward-torque is not for running by hand", "run `gpuward compat -- pbsnodes`");
  });
}
