#include "probe/amd/ras.h"

#include <map>

#include "base/text/strings.h"
#include "probe/drm/kernel.h"

namespace gpuward::probe::amd {
namespace {

using drm::SystemResult;

/// Returns the rest of the line that starts with "KEY:".
std::optional<std::string_view> ValueOf(std::string_view text, std::string_view key) {
  for (const std::string_view line : Split(text, '\n')) {
    const std::size_t colon = line.find(':');
    if (colon != std::string_view::npos && Trim(line.substr(0, colon)) == key)
      return line.substr(colon + 1);
  }
  return std::nullopt;
}

/// During a reset the file says "Query currently inaccessible". Old kernels have no `de` count.
Reading CountIn(const SystemResult<std::string>& text, std::string_view key) {
  // The driver returns EINVAL for any failed query. That must be an error, or the sum of the other
  // blocks would be mistaken for the total.
  if (!text) return text.error() == EINVAL ? Absent(Missing::kError) : drm::AbsentFor(text.error());
  const auto count = ParseUnsigned(ValueOf(*text, key).value_or(""));
  if (count) return static_cast<double>(*count);
  return Absent(ValueOf(*text, "ue") ? Missing::kNotSupported : Missing::kError);
}

/// Maps each hardware block's name to its file. With ACA, the files have different names.
std::map<std::string, std::string> BlocksIn(const std::string& directory) {
  constexpr std::string_view kAca = "aca_";
  constexpr std::string_view kCount = "_err_count";
  std::map<std::string, std::string> blocks;
  for (const std::string& file : ListDirectory(directory)) {
    if (file.starts_with(kAca)) blocks[file.substr(kAca.size())] = file;
    if (file.ends_with(kCount))
      blocks.try_emplace(file.substr(0, file.size() - kCount.size()), file);
  }
  return blocks;
}

void ReadCounts(const std::string& directory, Readings& readings) {
  std::map<Metric, std::vector<Reading>> parts;
  for (const auto& [block, file] : BlocksIn(directory)) {
    const SystemResult<std::string> text = drm::ReadText(fmt::format("{}/{}", directory, file));
    const auto add = [&](Metric corrected, Metric uncorrected) {
      parts[corrected].push_back(CountIn(text, "ce"));
      parts[uncorrected].push_back(CountIn(text, "ue"));
    };
    if (block == "umc") {
      add(Metric::kEccCorrectedVolatile, Metric::kEccUncorrectedVolatile);
      parts[Metric::kEccDeferred].push_back(CountIn(text, "de"));
    } else if (block == "gfx" || block == "sdma") {
      add(Metric::kComputeCorrected, Metric::kComputeUncorrected);
    } else {
      add(Metric::kNonComputeCorrected, Metric::kNonComputeUncorrected);
    }
  }
  for (const auto& [metric, counts] : parts) readings[metric] = Combine(Combination::kSum, counts);
}

/// The file has a line for each page, ending in R (reserved), P (pending) or F (failed to reserve).
void ReadBadPages(const std::string& directory, Readings& readings) {
  const SystemResult<std::string> text = drm::ReadText(directory + "/gpu_vram_bad_pages");
  double reserved = 0;
  double pending = 0;
  const std::string lines = text.value_or("");
  for (const std::string_view line : Split(lines, '\n')) {
    if (Trim(line).ends_with('R')) ++reserved;
    if (Trim(line).ends_with('P') || Trim(line).ends_with('F')) pending = 1;
  }
  readings[Metric::kRetiredUncorrectedPages] = text ? reserved : drm::AbsentFor(text.error());
  readings[Metric::kPageRetirementPending] = text ? pending : drm::AbsentFor(text.error());
}

Reading EccEnabled(const std::string& directory) {
  const SystemResult<std::string> text = drm::ReadText(directory + "/features");
  if (!text) return drm::AbsentFor(text.error());
  const auto mask = ParseUnsigned(ValueOf(*text, "feature mask").value_or(""), 16);
  return mask ? Reading(static_cast<double>(*mask & 1)) : Absent(Missing::kError);
}

}  // namespace

void ReadRas(const std::string& directory, Readings& readings) {
  for (const MetricInfo& metric : Catalogue()) {
    if (metric.collector == Collector::kEcc) readings[metric.id] = Absent(Missing::kNotSupported);
  }
  ReadCounts(directory, readings);
  ReadBadPages(directory, readings);
  readings[Metric::kEccEnabled] = EccEnabled(directory);
}

}  // namespace gpuward::probe::amd
