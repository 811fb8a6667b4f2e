#include "cli/top/columns.h"

#include <algorithm>
#include <utility>

#include <fmt/core.h>

namespace gpuward::cli::top {

ColumnLayout::ColumnLayout(std::vector<ColumnSpec> specs, int width) : specs_(std::move(specs)) {
  const int gap = width >= 110 ? 2 : 1;
  int spare = width - 1 + gap;
  std::vector<std::size_t> by_priority;
  for (std::size_t i = 0; i < specs_.size(); ++i) {
    if (specs_[i].min_width > 0) by_priority.push_back(i);
  }
  std::ranges::sort(by_priority, {},
                    [&](std::size_t i) { return std::pair(specs_[i].drop_priority, i); });
  widths_.resize(specs_.size());
  for (const std::size_t i : by_priority) {
    if (specs_[i].drop_priority > 0 && specs_[i].min_width + gap > spare) break;
    widths_[i] = specs_[i].min_width;
    spare -= widths_[i] + gap;
  }
  for (int before = 0; spare > 0 && std::exchange(before, spare) != spare;) {
    for (const std::size_t i : by_priority) {
      if (spare == 0 || widths_[i] == 0 || widths_[i] >= specs_[i].max_width) continue;
      ++widths_[i];
      --spare;
    }
  }
  for (int x = 1; const int column_width : widths_) {
    starts_.push_back(x);
    x += column_width > 0 ? column_width + gap : 0;
  }
}

void ColumnLayout::Write(Canvas& canvas, std::size_t column, int y, std::string_view text,
                         GlyphStyle style) const {
  if (specs_[column].right_aligned) {
    canvas.WriteRight(At(column, y), text, style);
  } else {
    canvas.Write(At(column, y), text, style);
  }
}

void ColumnLayout::WriteHeadings(Canvas& canvas, int y) const {
  for (std::size_t i = 0; i < specs_.size(); ++i) Write(canvas, i, y, specs_[i].heading, kStrong);
}

ScrollWindow::ScrollWindow(std::size_t rows, std::size_t cursor, int max_lines) : total(rows) {
  const std::size_t shown = std::min<std::size_t>(rows, std::max(max_lines, 0));
  first = std::min(cursor - std::min(cursor, shown / 2), rows - shown);
  end = first + shown;
}

std::string ScrollWindow::Describe() const {
  if (end - first == total || end == first) return std::to_string(total);
  return fmt::format("{}-{} of {}", first + 1, end, total);
}

}  // namespace gpuward::cli::top
