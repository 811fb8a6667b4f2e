// Aligned columns that fit a terminal.
#pragma once

#include <string>
#include <vector>

#include "cli/render/terminal.h"

namespace gpuward::cli {

struct Column {
  std::string heading;
  bool right_aligned = false;
  /// Where there is no room, the column with the highest number goes first. 0 never does.
  int expendable = 0;
  /// If not 0, the column is cut as far as this before any is left out.
  std::size_t narrowest = 0;
  bool only_if_used = false;  ///< Left out if every cell is empty or "-".
};

struct Cell {
  std::string text;  ///< Any bytes.
  Tint tint = Tint::kNone;
};

class Table {
 public:
  /// The first column must not be expendable.
  explicit Table(std::vector<Column> columns);

  void Add(std::vector<Cell> row);
  std::string Render(const Terminal& terminal) const;

 private:
  /// 0 for a column that is left out.
  std::vector<std::size_t> Widths(std::size_t room) const;

  std::vector<Column> columns_;
  std::vector<std::vector<Cell>> rows_;
};

}  // namespace gpuward::cli
