// Checks that each text in a settings file is what its type allows. YAML lets a value run over
// several lines, so a stray quote makes the settings after it a part of one value. A filter that
// was lost in that way would let every GPU through.
#pragma once

#include "base/formats/yaml.h"

namespace gpuward::config {

/// Checks the value and all below it, including those that nothing else reads. It is for gpuward's
/// config and for the plugins' files.
Result<> CheckValueTypes(const Yaml& value);

}  // namespace gpuward::config
