// Reads JSON. Every program does it here: requests, answers, stored files and config files.
#pragma once

#include <initializer_list>
#include <string>
#include <string_view>

#include "base/formats/yaml.h"

namespace gpuward {

/// Gives the same tree as a YAML document. Numbers and booleans become their text as it was
/// written, and strings are not trimmed. Refuses a repeated key and more than 64 levels. Errors
/// start with `file` and the line. Members that are named `ignored_key` are left out.
Result<Yaml> ParseJson(std::string_view text, const std::string& file,
                       std::string_view ignored_key = {});

/// Reads a file that gpuward has stored.
Result<Yaml> ReadJsonFile(const std::string& path);

/// The value under these nested keys, or an empty value if there is none.
const Yaml& At(const Yaml& object, std::initializer_list<std::string_view> path);

}  // namespace gpuward
