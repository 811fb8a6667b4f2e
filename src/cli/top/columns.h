// Lays out the columns and the visible rows of `top`'s tables. The layout depends on no reading, so
// nothing shifts as the values change.
#pragma once

#include <string_view>
#include <vector>

#include "cli/top/canvas.h"

namespace gpuward::cli::top {

struct ColumnSpec {
  std::string_view heading;
  int min_width = 0;  ///< A width of 0 hides the column.
  int max_width = 0;  ///< The column grows to this width if there is room.
  /// If the table is too wide, the column with the highest number is dropped first. A column with 0
  /// is never dropped.
  int drop_priority = 0;
  bool right_aligned = false;
};

/// The position and width of each column of a table.
class ColumnLayout {
 public:
  /// The first cell of each line is reserved for the cursor.
  ColumnLayout(std::vector<ColumnSpec> specs, int width);

  /// Returns the column's area on line `y`. The area's width is 0 if the column was dropped.
  Area At(std::size_t column, int y) const { return {starts_[column], y, widths_[column]}; }

  void Write(Canvas& canvas, std::size_t column, int y, std::string_view text,
             GlyphStyle style = {}) const;
  void WriteHeadings(Canvas& canvas, int y) const;

 private:
  std::vector<ColumnSpec> specs_;
  std::vector<int> starts_;
  std::vector<int> widths_;
};

/// The rows of a list that are on the screen: the cursor's, and as many around it as fit.
struct ScrollWindow {
  ScrollWindow(std::size_t rows, std::size_t cursor, int max_lines);

  /// Returns text such as "9-16 of 64", or only the total if all rows are shown.
  std::string Describe() const;

  std::size_t first = 0;
  std::size_t end = 0;
  std::size_t total;
};

}  // namespace gpuward::cli::top
