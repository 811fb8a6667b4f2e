#include "cli/render/table.h"

#include <algorithm>
#include <utility>

#include "base/text/unicode.h"

namespace gpuward::cli {
namespace {

constexpr std::size_t kGap = 2;

std::size_t Total(const std::vector<std::size_t>& widths) {
  std::size_t total = 0;
  for (const std::size_t width : widths) {
    if (width > 0) total += width + (total > 0 ? kGap : 0);
  }
  return total;
}

}  // namespace

TextTable::TextTable(std::vector<TableColumn> columns) : columns_(std::move(columns)) {
  std::vector<TableCell> headings;
  headings.reserve(columns_.size());
  for (const TableColumn& column : columns_) headings.push_back({column.heading, TextStyle::kBold});
  Add(std::move(headings));
}

void TextTable::Add(std::vector<TableCell> row) {
  row.resize(columns_.size());
  for (TableCell& cell : row) cell.text = Printable(cell.text);
  rows_.push_back(std::move(row));
}

std::vector<std::size_t> TextTable::Widths(std::size_t max_width) const {
  std::vector<std::size_t> full(columns_.size());
  std::vector<std::size_t> widths(columns_.size());
  for (std::size_t i = 0; i < columns_.size(); ++i) {
    for (const auto& row : rows_) full[i] = std::max(full[i], DisplayWidth(row[i].text));
    widths[i] = columns_[i].min_width > 0 ? std::min(full[i], columns_[i].min_width) : full[i];
    const auto unused = [&](const auto& row) { return row[i].text.empty() || row[i].text == "-"; };
    if (columns_[i].hide_if_empty && std::all_of(rows_.begin() + 1, rows_.end(), unused))
      widths[i] = 0;
  }
  while (Total(widths) > max_width) {
    std::size_t dropped = 0;
    for (std::size_t i = 0; i < columns_.size(); ++i) {
      if (widths[i] > 0 && columns_[i].drop_priority >= columns_[dropped].drop_priority)
        dropped = i;
    }
    // If only priority 0 is left, the last column is dropped. The first is shortened instead.
    widths[dropped] = dropped == 0 ? max_width : 0;
  }
  for (std::size_t i = 0; i < columns_.size(); ++i) {
    if (widths[i] > 0) widths[i] += std::min(full[i] - widths[i], max_width - Total(widths));
  }
  return widths;
}

std::string TextTable::Render(const Terminal& terminal) const {
  const std::vector<std::size_t> widths = Widths(terminal.columns);
  std::string text;
  for (const auto& row : rows_) {
    std::size_t spaces = 0;  // Padding is written late, so that no line ends in spaces.
    for (std::size_t i = 0; i < row.size(); ++i) {
      if (widths[i] == 0) continue;
      const std::string cell = TruncateToWidth(row[i].text, widths[i]);
      const std::size_t padding = widths[i] - DisplayWidth(cell);
      if (columns_[i].right_aligned) spaces += padding;
      if (!cell.empty()) text.append(std::exchange(spaces, 0), ' ');
      text += terminal.Paint(cell, row[i].style);
      spaces += kGap + (columns_[i].right_aligned ? 0 : padding);
    }
    text += '\n';
  }
  return text;
}

}  // namespace gpuward::cli
