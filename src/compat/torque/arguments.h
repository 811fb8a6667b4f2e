// Parses the command lines of the commands of TORQUE, a batch scheduler. An error's message is the
// exact text that TORQUE would print, including its newlines, because scripts match that text.
// Parsing uses getopt, which prints its own errors and is not thread-safe.
#pragma once

#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "base/error.h"
#include "control/command.h"

namespace gpuward::compat {

/// The change to one GPU that qgpumode or qgpureset asks for.
struct GpuRequest {
  std::string_view prefix;  ///< The text that starts each of the command's messages.
  std::string host;
  std::optional<std::string> gpu;  ///< Empty unless -g gave a PCI address or a UUID.
  Instruction instruction;
};

Result<GpuRequest> ParseQgpuMode(std::span<char*> words);
Result<GpuRequest> ParseQgpuReset(std::span<char*> words);

/// The listing that pbsnodes asks for.
struct NodesRequest {
  bool xml = false;
  bool quiet = false;
  std::string server;
  std::vector<std::string> nodes;  ///< Each is a node's name or ":property".
};

Result<NodesRequest> ParsePbsNodes(std::span<char*> words);

}  // namespace gpuward::compat
