// A selector that a file gives.
#pragma once

#include <string>

#include "model/selector.h"

namespace gpuward::config {

struct SelectorRule {
  Selector selector;
  std::string place = {};  ///< "file:line"
};

}  // namespace gpuward::config
