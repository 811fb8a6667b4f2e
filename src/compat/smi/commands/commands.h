// Parses nvidia-smi's command lines. These functions keep no state.
#pragma once

#include "compat/smi/request.h"

namespace gpuward::compat::smi {

/// Parses the arguments that follow the program's name. For an unsupported flag, the error's hint
/// names the gpuward command to use instead.
Result<Request> ParseRequest(std::span<char* const> arguments);

/// Parses a command line that has no subcommand.
Result<Request> ParseMainCommand(std::span<char* const> arguments);

// Each of these parses the arguments that follow the subcommand's name.
Result<Request> ParseDmon(std::span<char* const> arguments);
Result<Request> ParsePmon(std::span<char* const> arguments);
Result<Request> ParseTopo(std::span<char* const> arguments);
Result<Request> ParseNvlink(std::span<char* const> arguments);
Result<Request> ParseMig(std::span<char* const> arguments);

}  // namespace gpuward::compat::smi
