// The API server's documents.
#pragma once

#include <string_view>

#include "base/formats/json.h"

namespace gpuward::kube {

/// Leaves out `managedFields`, which is half of most objects. Bad JSON is not the user's mistake.
Result<Yaml> ParseJson(std::string_view text);

}  // namespace gpuward::kube
