#include "agent/control/compute_mode_overrides.h"

#include <fmt/core.h>

#include "base/text/strings.h"
#include "net/http/message.h"

namespace gpuward::agent {
namespace {

constexpr std::string_view kHeading = "gpuward lent modes 1\n";

}  // namespace

ComputeModeOverrides ParseComputeModeOverrides(std::string_view text) {
  ComputeModeOverrides overrides;
  if (!text.starts_with(kHeading)) return overrides;
  for (const std::string_view line : Split(text, '\n')) {
    const std::vector<std::string_view> words = Split(line, '\t');
    if (const auto job = words.size() == 4 ? net::PercentDecoded(words[3]) : std::nullopt)
      overrides[std::string(words[0])] = {std::string(words[1]), std::string(words[2]), *job};
  }
  return overrides;
}

std::string FormatComputeModeOverrides(const ComputeModeOverrides& overrides) {
  std::string text(kHeading);
  // A job's ID is escaped, because it can be any text that the caller chose.
  for (const auto& [uuid, entry] : overrides) {
    text += fmt::format("{}\t{}\t{}\t{}\n", uuid, entry.original_mode, entry.job_mode,
                        net::PercentEncoded(entry.job));
  }
  return text;
}

}  // namespace gpuward::agent
