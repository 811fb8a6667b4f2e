#include "cli/commands/period.h"

#include "base/time/timestamp.h"

namespace gpuward::cli {

Result<api::QueryParameters> ParametersOf(const PeriodOptions& period) {
  const WallTime now = std::chrono::system_clock::now();
  api::QueryParameters parameters;
  for (const auto& [name, text] : {std::pair("since", period.since), {"until", period.until}}) {
    if (text.empty()) continue;
    const Result<WallTime> time = ParseTimestamp(text, now);
    if (!time)
      return BadInput(fmt::format("--{}: {}", name, time.error().message), time.error().hint);
    parameters.emplace_back(name, FormatTime(*time));
  }
  return parameters;
}

}  // namespace gpuward::cli
