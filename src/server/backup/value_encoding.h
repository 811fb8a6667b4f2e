// Encodes a list of SQL values as bytes. Backups hold this encoding, so it must never change.
//
// Each value is a byte for its type (0 for an integer, 1 for a text and 2 for a blob) and a number
// in LEB128. The number is the integer's 64 bits, or else the count of the bytes that follow.
#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "store/connection.h"

namespace gpuward::server::backup {

void AppendValue(std::string& bytes, const store::SqlValue& value);

/// The texts and blobs of the result point into `bytes`. Returns nothing if `bytes` is malformed.
std::optional<std::vector<store::SqlValue>> DecodeValues(std::string_view bytes);

}  // namespace gpuward::server::backup
