// Renders the nested two-column table that most of dcgmi's subsystems print, as text or JSON.
#pragma once

#include <string>
#include <vector>

namespace gpuward::compat::dcgmi {

/// A row of the table, with the rows that are indented below it.
struct TreeRow {
  std::string label;
  std::string value = {};
  std::vector<std::string> overflow = {};  ///< The value's continuation lines.
  std::vector<TreeRow> children = {};
};

struct TreeTable {
  std::string Render(bool json) const;

  std::size_t label_width;
  std::size_t value_width;
  std::vector<std::string> header = {};
  std::vector<TreeRow> body = {};
};

}  // namespace gpuward::compat::dcgmi
