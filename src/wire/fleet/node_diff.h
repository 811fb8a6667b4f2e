// Converts the comparison of a fleet's nodes to and from the bytes that the server sends to
// gpuward's own programs. Any thread may call these functions.
#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "model/node_diff.h"

namespace gpuward::wire {

std::string EncodeNodeDiff(const NodeDiff& diff);

/// Decodes untrusted bytes. Returns nothing if the bytes are damaged.
std::optional<NodeDiff> DecodeNodeDiff(std::string_view bytes);

}  // namespace gpuward::wire
