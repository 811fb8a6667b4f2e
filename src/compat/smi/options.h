// nvidia-smi's command line.
#pragma once

#include <chrono>
#include <expected>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace gpuward::compat::smi {

enum class Mode { kTable, kList, kQueryGpus, kQueryApps, kVersion, kHelp, kHelpGpus, kHelpApps };

struct Options {
  Mode mode = Mode::kTable;
  std::vector<std::string> fields = {};
  std::vector<std::string> ids = {};
  bool header = true;
  bool units = true;
  std::optional<std::chrono::milliseconds> loop = {};
};

/// The error of a flag that is not supported names the gpuward command that does its job.
std::expected<Options, std::string> ParseOptions(std::span<char* const> arguments);

std::string_view Usage();

}  // namespace gpuward::compat::smi
