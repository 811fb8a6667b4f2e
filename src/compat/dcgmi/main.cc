// The main program of the dcgmi front. It is installed as gpuward-dcgmi, with a link named dcgmi.

#include <algorithm>

#include "base/system/process.h"
#include "base/text/strings.h"
#include "compat/dcgmi/output.h"
#include "compat/dcgmi/subsystems.h"

namespace gpuward::compat::dcgmi {
namespace {

std::vector<Subsystem> Subsystems() {
  return {DiscoverySubsystem(),
          DmonSubsystem(),
          HealthSubsystem(),
          DiagSubsystem(),
          StatsSubsystem(),
          GroupSubsystem(),
          PolicySubsystem(),
          NvlinkSubsystem(),
          TopoSubsystem(),
          {"config", "gpuward set"},
          {"fieldgroup", "gpuward watch --metrics KEYS"},
          {"introspect", "gpuward doctor"},
          {"mndiag", "gpuward diag --node NAMES"},
          {"modules", "gpuward explain"},
          {"profile", "gpuward explain"},
          {"set", "gpuward detach"},
          {"test", "gpuward sim"}};
}

std::string HelpText(std::span<const Subsystem> subsystems) {
  std::string text;
  for (const Subsystem& subsystem : subsystems) {
    if (subsystem.run)
      text += fmt::format("dcgmi {} {}\n", subsystem.name, Synopsis(subsystem.flags));
  }
  return text;
}

Result<ExitStatus> Dispatch(std::span<char*> words) {
  const std::vector<Subsystem> all = Subsystems();
  if (words.empty()) return BadInput("dcgmi needs a subsystem", "`dcgmi --help` lists them");
  const std::string_view name = words.front();
  if (name == "-h" || name == "--help") return Print(HelpText(all));
  if (name == "-v" || name == "--version")
    return Print(fmt::format("dcgmi front of gpuward {}\n", Version()));

  const auto found = std::ranges::find(all, name, &Subsystem::name);
  if (found == all.end())
    return BadInput("dcgmi has no subsystem " + Quoted(name), "`dcgmi --help` lists them");
  const std::string hint = fmt::format("use `{}`", found->replacement);
  if (!found->run)
    return BadInput(fmt::format("this dcgmi does not support the subsystem {}", name), hint);
  const ParsedFlags arguments = TRY(ParsedFlags::Parse(words, found->flags, hint));
  if (arguments.Has("help")) return Print(HelpText({found, 1}));
  HostEngine engine = TRY(HostEngine::Open());
  return found->run(engine, arguments);
}

Result<ExitStatus> Run(std::span<char*> words) {
  Result<ExitStatus> result = Dispatch(words);
  if (result || !IsDcgmError(result.error())) return result;
  TRY(Print(ErrorLine(result.error())));
  return result.error().exit_status;
}

}  // namespace
}  // namespace gpuward::compat::dcgmi

int main(int argc, char** argv) {
  gpuward::FillStandardDescriptors();
  return gpuward::RunProgram([&] { return gpuward::compat::dcgmi::Run({argv + 1, argv + argc}); });
}
