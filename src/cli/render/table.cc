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

Table::Table(std::vector<Column> columns) : columns_(std::move(columns)) {
  std::vector<Cell> headings;
  headings.reserve(columns_.size());
  for (const Column& column : columns_) headings.push_back({column.heading, Tint::kBold});
  Add(std::move(headings));
}

void Table::Add(std::vector<Cell> row) {
  row.resize(columns_.size());
  for (Cell& cell : row) cell.text = Printable(cell.text);
  rows_.push_back(std::move(row));
}

std::vector<std::size_t> Table::Widths(std::size_t room) const {
  std::vector<std::size_t> whole(columns_.size());
  std::vector<std::size_t> widths(columns_.size());
  for (std::size_t i = 0; i < columns_.size(); ++i) {
    for (const auto& row : rows_) whole[i] = std::max(whole[i], DisplayWidth(row[i].text));
    widths[i] = columns_[i].narrowest > 0 ? std::min(whole[i], columns_[i].narrowest) : whole[i];
    const auto unused = [&](const auto& row) { return row[i].text.empty() || row[i].text == "-"; };
    if (columns_[i].only_if_used && std::all_of(rows_.begin() + 1, rows_.end(), unused))
      widths[i] = 0;
  }
  while (Total(widths) > room) {
    std::size_t victim = 0;
    for (std::size_t i = 0; i < columns_.size(); ++i) {
      if (widths[i] > 0 && columns_[i].expendable >= columns_[victim].expendable) victim = i;
    }
    // With nothing expendable left, the last column goes. The first is cut instead.
    widths[victim] = victim == 0 ? room : 0;
  }
  for (std::size_t i = 0; i < columns_.size(); ++i) {
    if (widths[i] > 0) widths[i] += std::min(whole[i] - widths[i], room - Total(widths));
  }
  return widths;
}

std::string Table::Render(const Terminal& terminal) const {
  const std::vector<std::size_t> widths = Widths(terminal.columns);
  std::string text;
  for (const auto& row : rows_) {
    std::size_t spaces = 0;  // Held back, so that no line ends in any.
    for (std::size_t i = 0; i < row.size(); ++i) {
      if (widths[i] == 0) continue;
      const std::string cell = Shortened(row[i].text, widths[i]);
      const std::size_t padding = widths[i] - DisplayWidth(cell);
      if (columns_[i].right_aligned) spaces += padding;
      if (!cell.empty()) text.append(std::exchange(spaces, 0), ' ');
      text += terminal.Paint(cell, row[i].tint);
      spaces += kGap + (columns_[i].right_aligned ? 0 : padding);
    }
    text += '\n';
  }
  return text;
}

}  // namespace gpuward::cli
