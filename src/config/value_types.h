// Checks that each text in a settings file is what its type allows. YAML lets a value run over
// several lines, so a stray quote makes the settings after it a part of one value. A filter that
// was lost in that way would let every GPU through.
#pragma once

#include "base/yaml.h"

namespace gpuward::config {

/// For gpuward's config and the plugins' files. It covers the values that nothing else reads too.
Result<> CheckValueTypes(const Yaml& file);

}  // namespace gpuward::config
