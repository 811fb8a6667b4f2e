// A selector from a config file, together with its position there.
#pragma once

#include <string>

#include "model/selector.h"

namespace gpuward::config {

struct SelectorRule {
  Selector selector;
  std::string place = {};  ///< The selector's "file:line", for messages.
};

}  // namespace gpuward::config
