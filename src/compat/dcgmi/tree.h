// The nested two-column table of `group` and `health`, and its JSON.
#pragma once

#include <string>
#include <vector>

namespace gpuward::compat::dcgmi {

struct Branch {
  std::string label;
  std::string value = {};
  std::vector<std::string> overflow = {};  ///< More lines of the value.
  std::vector<Branch> children = {};
};

struct Tree {
  std::string Render(bool json) const;

  std::size_t label_width;
  std::size_t value_width;
  std::vector<std::string> header = {};
  std::vector<Branch> body = {};
};

}  // namespace gpuward::compat::dcgmi
