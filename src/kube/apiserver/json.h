// The API server's documents, which are too large and too many for the YAML parser.
#pragma once

#include <initializer_list>
#include <string_view>

#include "base/yaml.h"

namespace gpuward::kube {

/// Numbers and booleans become text. `managedFields`, which is half of most objects, is left out.
Result<Yaml> ParseJson(std::string_view text);

/// An empty value if there is none.
const Yaml& At(const Yaml& object, std::initializer_list<std::string_view> path);

}  // namespace gpuward::kube
