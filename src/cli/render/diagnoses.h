// Formats the diagnoses with which the report of a job or a command ends.
#pragma once

#include <string>

#include "cli/render/terminal.h"
#include "usage/diagnosis/conclusion.h"

namespace gpuward::cli {

/// Returns a sentence for each of the most important diagnoses, and then the note.
std::string ShowConclusion(const Conclusion& conclusion, const Terminal& terminal);

}  // namespace gpuward::cli
