// gpuward: the command that people and scripts run.

#include "base/system/process.h"
#include "cli/command_line.h"

int main(int argc, char** argv) {
  using namespace gpuward;
  return RunProgram([&]() -> Result<ExitStatus> {
    FillStandardDescriptors();
    // Other programs link TLS and curses, which would double the start-up time of every command.
    return cli::RunCommandLine({argv + 1, argv + argc}, [&](const cli::DelegatedCommand& call) {
      std::vector<std::string> command(argv, argv + argc);
      command.front() = PathBesideProgram(call.name == "top" ? "gpuward-top" : "gpuward-fleet");
      return Execute(command);
    });
  });
}
