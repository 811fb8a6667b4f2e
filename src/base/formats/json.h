// The one JSON parser, for requests, responses, stored files and config files. The functions are
// safe to call from any thread.
#pragma once

#include <initializer_list>
#include <string>
#include <string_view>

#include "base/formats/document_value.h"

namespace gpuward {

/// Parses one JSON document. Numbers and booleans keep the text that was written, and strings are
/// not trimmed. The parser refuses a repeated key and more than 64 levels of nesting. Each error
/// starts with `file` and the line. Object members named `ignored_key` are left out of the result.
Result<DocumentValue> ParseJson(std::string_view text, const std::string& file,
                                std::string_view ignored_key = {});

/// Reads a JSON file that gpuward itself has stored, of at most 16 MiB.
Result<DocumentValue> ReadJsonFile(const std::string& path);

/// Returns the value under these nested keys, or an empty value if there is none.
const DocumentValue& At(const DocumentValue& object, std::initializer_list<std::string_view> path);

}  // namespace gpuward
