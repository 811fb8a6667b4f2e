// Writes the nodes of /v1/map, from which the server's page draws the whole fleet. Fields may be
// added, here and in api/schemas.yaml, but never changed. Any thread may call this function.
#pragma once

#include "base/formats/json_writer.h"
#include "model/fleet.h"

namespace gpuward::api {

/// Writes one node in a form that is compact enough for a large fleet: what only some nodes need is
/// left out for the others. `report` is the node's last report. The health and readings of a node
/// that is not connected are null.
void WriteMapNode(JsonWriter& json, const NodeView& node, const NodeSummary& report,
                  bool with_user_names);

}  // namespace gpuward::api
