// Parses the JSON that other programs write, such as the API server's objects.
#pragma once

#include <string_view>

#include "base/formats/json.h"

namespace gpuward::kube {

/// Parses `text`, and leaves out `managedFields`, which makes up half of most objects. Invalid JSON
/// is reported as a failure, and not as the user's mistake.
Result<DocumentValue> ParseJson(std::string_view text);

}  // namespace gpuward::kube
