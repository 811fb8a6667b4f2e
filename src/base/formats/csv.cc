#include "base/formats/csv.h"

#include <cmath>

#include "base/formats/json_writer.h"
#include "base/text/strings.h"
#include "base/text/unicode.h"

namespace gpuward {
namespace {

bool LooksLikeFormula(std::string_view text) {
  const std::size_t first = text.find_first_not_of(" \"");
  return first != std::string_view::npos && std::string_view("=+-@").contains(text[first]);
}

}  // namespace

std::string CsvText(std::string_view raw) {
  const std::string printable = Printable(raw);
  // Where a spreadsheet's separator is the semicolon, each semicolon starts a new cell.
  std::vector<std::string> pieces;
  for (const std::string_view piece : Split(printable, ';'))
    pieces.emplace_back(LooksLikeFormula(piece) ? "'" : "").append(piece);
  std::string text = Join(pieces, ";");
  if (text.find_first_of(",;\"") == std::string::npos) return text;
  return "\"" + Join(Split(text, '"'), "\"\"") + "\"";
}

std::string CsvNumber(std::optional<double> number) {
  std::string text;
  if (number && std::isfinite(*number)) AppendNumber(text, *number);
  return text;
}

}  // namespace gpuward
