// The command lines of TORQUE's commands. An error is all that TORQUE's would print, to the space,
// as scripts match it. getopt has printed its own complaints by then.
#pragma once

#include <expected>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "control/command.h"

namespace gpuward::compat {

struct GpuRequest {
  std::string_view prefix;  ///< Of the command's messages.
  std::string host;
  std::optional<std::string> gpu;  ///< None unless it is a PCI address or a UUID.
  Instruction instruction;
};

std::expected<GpuRequest, std::string> ReadQgpuMode(std::span<char*> words);
std::expected<GpuRequest, std::string> ReadQgpuReset(std::span<char*> words);

struct NodesRequest {
  bool xml = false;
  bool quiet = false;
  std::string server;
  std::vector<std::string> nodes;  ///< Names, or ":property".
};

std::expected<NodesRequest, std::string> ReadPbsNodes(std::span<char*> words);

}  // namespace gpuward::compat
