// gpuward-dcgmi, which is run by the name dcgmi.

#include <algorithm>

#include "base/system/process.h"
#include "base/text/strings.h"
#include "base/text/unicode.h"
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
          {"config", "gpuward set"},
          {"fieldgroup", "gpuward watch --metrics KEYS"},
          {"introspect", "gpuward doctor"},
          {"mndiag", "gpuward health --node NAMES"},
          {"modules", "gpuward explain"},
          {"nvlink", "gpuward topology"},
          {"policy", "gpuward events --follow"},
          {"profile", "gpuward explain"},
          {"set", "gpuward detach"},
          {"test", "gpuward sim"},
          {"topo", "gpuward topology"}};
}

std::string Usage(std::span<const Subsystem> subsystems) {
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
  if (name == "-h" || name == "--help") return Print(Usage(all));
  if (name == "-v" || name == "--version")
    return Print(fmt::format("dcgmi front of gpuward {}\n", Version()));

  const auto found = std::ranges::find(all, name, &Subsystem::name);
  if (found == all.end())
    return BadInput("dcgmi has no subsystem " + Quoted(name), "`dcgmi --help` lists them");
  const std::string hint = fmt::format("use `{}`", found->instead);
  if (!found->run) return BadInput(fmt::format("this dcgmi has no {}", name), hint);
  const Arguments arguments = TRY(Arguments::Parse(words, found->flags, hint));
  if (arguments.Has("help")) return Print(Usage({found, 1}));
  Host host = TRY(Host::Open());
  return found->run(host, arguments);
}

Result<ExitStatus> Run(std::span<char*> words) {
  Result<ExitStatus> result = Dispatch(words);
  if (result || !IsDcgms(result.error())) return result;
  TRY(Print(fmt::format("Error: {}\n", Printable(result.error().message))));
  return result.error().exit_status;
}

}  // namespace
}  // namespace gpuward::compat::dcgmi

int main(int argc, char** argv) {
  gpuward::FillStandardDescriptors();
  return gpuward::RunProgram([&] { return gpuward::compat::dcgmi::Run({argv + 1, argv + argc}); });
}
