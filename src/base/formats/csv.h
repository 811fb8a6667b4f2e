// Writes the cells of CSV files that are safe to open in a spreadsheet.
#pragma once

#include <optional>
#include <string>
#include <string_view>

namespace gpuward {

/// Escapes control characters, quotes the text if it needs that, and keeps it from running as a
/// formula. Any bytes are safe to pass.
std::string CsvText(std::string_view raw);

/// Returns an empty cell for a missing number.
std::string CsvNumber(std::optional<double> number);

}  // namespace gpuward
