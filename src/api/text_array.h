// Writes a range of strings as a JSON array. Any thread may call it.
#pragma once

#include <string_view>

#include "base/formats/json_writer.h"

namespace gpuward::api {

template <typename Range>
void WriteTexts(JsonWriter& json, const Range& texts) {
  json.Array(texts, [&](std::string_view text) { json.Value(text); });
}

}  // namespace gpuward::api
