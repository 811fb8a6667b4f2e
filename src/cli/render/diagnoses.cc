#include "cli/render/diagnoses.h"

#include <ranges>

#include "base/time/timestamp.h"
#include "usage/notes.h"

namespace gpuward::cli {

std::string ShowConclusion(const Conclusion& conclusion, const Terminal& terminal) {
  std::string text;
  for (const Diagnosis& diagnosis : conclusion.diagnoses | std::views::take(Conclusion::kMaxShown))
    text += terminal.Wrap(DescribeDiagnosis(diagnosis, FormatLocalTime), TextStyle::kYellow);
  if (!conclusion.note.empty() && conclusion.diagnoses.size() < Conclusion::kMaxShown)
    text += terminal.Wrap(conclusion.note);
  return text;
}

}  // namespace gpuward::cli
