// Parses YAML files that people write. The functions are safe to call from any thread.
#pragma once

#include <string>
#include <string_view>

#include "base/error.h"
#include "base/formats/document_value.h"

namespace gpuward {

/// Parses the bytes of a YAML or JSON file. `file` is the name that errors use. Scalars are
/// trimmed, and merge keys (`<<`) are applied. The parser refuses a repeated key, a second
/// document, more than 32 levels of nesting, and more than 100,000 values once aliases are
/// expanded.
Result<DocumentValue> ParseYaml(std::string_view bytes, const std::string& file);
Result<DocumentValue> ReadYamlFile(const std::string& path);

}  // namespace gpuward
