#include "compat/smi/commands/commands.h"

namespace gpuward::compat::smi {

Result<Request> ParseRequest(std::span<char* const> arguments) {
  const std::string_view first = arguments.empty() ? "" : arguments.front();
  if (first == "dmon") return ParseDmon(arguments.subspan(1));
  if (first == "pmon") return ParsePmon(arguments.subspan(1));
  if (first == "topo") return ParseTopo(arguments.subspan(1));
  if (first == "nvlink") return ParseNvlink(arguments.subspan(1));
  if (first == "mig") return ParseMig(arguments.subspan(1));
  return ParseMainCommand(arguments);
}

}  // namespace gpuward::compat::smi
