// gpuward: the command that people and scripts run.

#include "base/system/process.h"
#include "cli/command_line.h"

int main(int argc, char** argv) {
  using namespace gpuward;
  return RunProgram([&]() -> Result<ExitStatus> {
    FillStandardDescriptors();
    // Loading TLS or curses would double the time of every other command.
    return cli::RunCommandLine({argv + 1, argv + argc}, [&](const cli::FleetCall& call) {
      std::vector<std::string> command(argv, argv + argc);
      command.front() = BesideThisProgram(call.command == "top" ? "gpuward-top" : "gpuward-fleet");
      return Execute(command);
    });
  });
}
