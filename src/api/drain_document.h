// Writes a node's drain into the JSON documents that describe the node. Any thread may call it.
#pragma once

#include <string_view>

#include "base/formats/json_writer.h"
#include "control/node_text.h"

namespace gpuward::api {

/// Writes the field `drain`, which is null unless the node is drained.
inline void WriteDrain(JsonWriter& json, const DrainStatus& drain, std::string_view node) {
  json.Key("drain");
  const std::optional<DrainNotice> notice = DrainNoticeOf(drain, node);
  if (!notice) {
    json.Null();
    return;
  }
  json.Object([&] {
    json.Field("message", notice->message);
    json.Field("action", notice->action);
  });
}

}  // namespace gpuward::api
