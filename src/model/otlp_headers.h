// Parses the HTTP headers that users give for OTLP. Headers are secrets, so no error quotes any
// part of its input. These functions do no I/O.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "base/error.h"
#include "model/gpu.h"

namespace gpuward {

/// Parses OpenTelemetry's form "key=value,key=value", in which "%2C" stands for a comma.
Result<std::vector<Attribute>> ParseOtelPairs(std::string_view text);

/// Returns a line "Name: value" for each of the headers that `text` has in OpenTelemetry's form.
Result<std::string> ParseHeadersVariable(std::string_view text);

/// Does the same for a file. Each of its lines is "Name: value", is in OpenTelemetry's form, is
/// blank, or is a comment that starts with "#".
Result<std::string> ParseHeadersFile(std::string_view text, const std::string& path);

/// Whether the text repeats a recognizable part of a value in `headers`, which are lines as above.
bool RepeatsHeaderValue(std::string_view text, std::string_view headers);

}  // namespace gpuward
