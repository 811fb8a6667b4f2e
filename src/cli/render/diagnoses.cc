#include "cli/render/diagnoses.h"

#include <ranges>

#include "base/time/timestamp.h"
#include "cli/render/report.h"
#include "cli/render/units.h"

namespace gpuward::cli {
namespace {

std::string ShowDiagnosis(const Diagnosis& diagnosis) {
  const double seconds = Seconds(diagnosis.end - diagnosis.start);
  const std::string when =
      diagnosis.ongoing
          ? fmt::format("since {} ({})", FormatLocalTime(diagnosis.start), ShowDuration(seconds))
          : "from " + ShowSpan({diagnosis.start, diagnosis.end, seconds});
  const std::string forecast = diagnosis.runs_out_at ? ", and at this rate it would run out at " +
                                                           FormatLocalTime(*diagnosis.runs_out_at)
                                                     : "";
  return fmt::format("{} {}: {}{}; {}.", TitleOf(diagnosis.code), when, diagnosis.evidence,
                     forecast, diagnosis.advice);
}

}  // namespace

std::string ShowConclusion(const Conclusion& conclusion, const Terminal& terminal) {
  std::string text;
  for (const Diagnosis& diagnosis : conclusion.diagnoses | std::views::take(Conclusion::kMaxShown))
    text += terminal.Wrap(ShowDiagnosis(diagnosis), TextStyle::kYellow);
  if (!conclusion.note.empty() && conclusion.diagnoses.size() < Conclusion::kMaxShown)
    text += terminal.Wrap(conclusion.note);
  return text;
}

}  // namespace gpuward::cli
