// Writes the JSON document that compares a fleet's nodes. Fields may be added, here and in
// api/schemas.yaml, but never changed. Any thread may call this function.
#pragma once

#include <string>
#include <string_view>

#include "model/node_diff.h"

namespace gpuward::api {

inline constexpr std::string_view kDifferencesRoute = "/v1/differences";

std::string NodeDiffJson(const NodeDiff& diff);

}  // namespace gpuward::api
