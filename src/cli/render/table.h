// Lays out rows of text as aligned columns that fit the terminal's width.
#pragma once

#include <string>
#include <vector>

#include "cli/render/terminal.h"

namespace gpuward::cli {

struct TableColumn {
  std::string heading;
  bool right_aligned = false;
  /// If the table is too wide, the column with the highest number is dropped first. Columns with 0
  /// are dropped only as a last resort.
  int drop_priority = 0;
  /// If this is not 0, the column is shortened to this width before any column is dropped.
  std::size_t min_width = 0;
  bool hide_if_empty = false;  ///< Drops the column if every cell is empty or "-".
};

struct TableCell {
  std::string text;  ///< May hold any bytes. The table escapes unprintable ones.
  TextStyle style = TextStyle::kNone;
};

class TextTable {
 public:
  /// The first column's `drop_priority` must be 0.
  explicit TextTable(std::vector<TableColumn> columns);

  void Add(std::vector<TableCell> row);
  std::string Render(const Terminal& terminal) const;

 private:
  /// Returns each column's width, which is 0 for a dropped column.
  std::vector<std::size_t> Widths(std::size_t max_width) const;

  std::vector<TableColumn> columns_;
  std::vector<std::vector<TableCell>> rows_;
};

}  // namespace gpuward::cli
