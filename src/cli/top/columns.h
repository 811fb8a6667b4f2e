// Where a table's columns go. They depend on no reading, so nothing shifts as the values change.
#pragma once

#include <string_view>
#include <vector>

#include "cli/top/canvas.h"

namespace gpuward::cli::top {

struct Field {
  std::string_view heading;
  int least = 0;  ///< 0 leaves it out.
  int most = 0;   ///< It grows to this if there is room.
  /// Where there is no room, the one with the highest number goes first. 0 never does.
  int expendable = 0;
  bool right_aligned = false;
};

class Columns {
 public:
  /// The first cell of the width is left for the cursor.
  Columns(std::vector<Field> fields, int width);

  /// It has no width if the column is left out.
  Area At(std::size_t column, int y) const { return {starts_[column], y, widths_[column]}; }

  void Write(Canvas& canvas, std::size_t column, int y, std::string_view text,
             Style style = {}) const;
  void WriteHeadings(Canvas& canvas, int y) const;

 private:
  std::vector<Field> fields_;
  std::vector<int> starts_;
  std::vector<int> widths_;
};

/// The rows of a list that are on the screen: the cursor's, and as many around it as fit.
struct Window {
  Window(std::size_t rows, std::size_t cursor, int room);

  /// "9-16 of 64", or the count alone if all are shown.
  std::string Describe() const;

  std::size_t first = 0;
  std::size_t end = 0;
  std::size_t total;
};

}  // namespace gpuward::cli::top
