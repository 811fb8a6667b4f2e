// Parses nvidia-smi's command line. These functions keep no state.
#pragma once

#include <chrono>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "base/error.h"
#include "compat/smi/fields.h"

namespace gpuward::compat::smi {

/// What the command prints.
enum class OutputMode { kTable, kList, kReport, kQuery, kVersion, kHelp, kQueryHelp };

struct SmiOptions {
  OutputMode mode = OutputMode::kTable;
  const QueryKind* query = nullptr;      ///< The query to print or to describe.
  std::vector<std::string> fields = {};  ///< The field names that a query requests.
  std::vector<std::string> ids = {};     ///< The values of --id. Empty selects every GPU.
  std::vector<Section> sections = {};  ///< The values of --display. Empty selects the whole report.
  std::string filename = {};           ///< The file that takes the place of standard output.
  bool xml = false;
  bool embed_dtd = false;
  bool header = true;
  bool units = true;
  std::optional<std::chrono::milliseconds> loop = {};  ///< The interval, if the output repeats.
};

/// Parses the arguments. For an unsupported flag, the error's hint names the gpuward command to use
/// instead.
Result<SmiOptions> ParseOptions(std::span<char* const> arguments);

std::string_view HelpText();

}  // namespace gpuward::compat::smi
