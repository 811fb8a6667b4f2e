#include "cli/top/columns.h"

#include <algorithm>
#include <utility>

#include <fmt/core.h>

namespace gpuward::cli::top {

Columns::Columns(std::vector<Field> fields, int width) : fields_(std::move(fields)) {
  const int gap = width >= 110 ? 2 : 1;
  int spare = width - 1 + gap;
  std::vector<std::size_t> by_need;
  for (std::size_t i = 0; i < fields_.size(); ++i) {
    if (fields_[i].least > 0) by_need.push_back(i);
  }
  std::ranges::sort(by_need, {},
                    [&](std::size_t i) { return std::pair(fields_[i].expendable, i); });
  widths_.resize(fields_.size());
  for (const std::size_t i : by_need) {
    if (fields_[i].expendable > 0 && fields_[i].least + gap > spare) break;
    widths_[i] = fields_[i].least;
    spare -= widths_[i] + gap;
  }
  for (int before = 0; spare > 0 && std::exchange(before, spare) != spare;) {
    for (const std::size_t i : by_need) {
      if (spare == 0 || widths_[i] == 0 || widths_[i] >= fields_[i].most) continue;
      ++widths_[i];
      --spare;
    }
  }
  for (int x = 1; const int its : widths_) {
    starts_.push_back(x);
    x += its > 0 ? its + gap : 0;
  }
}

void Columns::Write(Canvas& canvas, std::size_t column, int y, std::string_view text,
                    Style style) const {
  if (fields_[column].right_aligned) {
    canvas.WriteRight(At(column, y), text, style);
  } else {
    canvas.Write(At(column, y), text, style);
  }
}

void Columns::WriteHeadings(Canvas& canvas, int y) const {
  for (std::size_t i = 0; i < fields_.size(); ++i) Write(canvas, i, y, fields_[i].heading, kStrong);
}

Window::Window(std::size_t rows, std::size_t cursor, int room) : total(rows) {
  const std::size_t shown = std::min<std::size_t>(rows, std::max(room, 0));
  first = std::min(cursor - std::min(cursor, shown / 2), rows - shown);
  end = first + shown;
}

std::string Window::Describe() const {
  if (end - first == total || end == first) return std::to_string(total);
  return fmt::format("{}-{} of {}", first + 1, end, total);
}

}  // namespace gpuward::cli::top
