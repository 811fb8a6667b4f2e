// Checks that each value in a settings file has the form that its setting allows. YAML lets a value
// run over several lines, so a stray quote makes the settings after it a part of one value. A
// filter that was lost in that way would let every GPU through.
#pragma once

#include "base/formats/yaml.h"

namespace gpuward::config {

/// Checks the value and everything below it, including values that nothing else reads. It serves
/// both gpuward's config file and the files of other vendors' plugins.
Result<> CheckValueTypes(const DocumentValue& value);

}  // namespace gpuward::config
