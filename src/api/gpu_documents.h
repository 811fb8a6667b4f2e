// Writes the JSON documents about a node's GPUs, which /v1 serves and the CLI prints. Fields may be
// added, here and in api/schemas.yaml, but never changed. Any thread may call these functions.
#pragma once

#include <chrono>
#include <string>
#include <string_view>

#include "api/response.h"
#include "model/holders.h"
#include "model/node.h"
#include "model/process_list.h"

namespace gpuward::api {

/// The readings' ages are counted up to `now`, which is a time since boot. Only the documents
/// that come through a fleet's server have `holders`.
std::string GpusJson(const Node& node, std::chrono::nanoseconds now,
                     const HoldersByUuid* holders = nullptr);
std::string TopologyJson(const Node& node);

/// Writes the fields that open every document about a node.
void WriteHeading(JsonWriter& json, const Node& node);

// These write the groups of fields that several documents share.
void WriteIdentity(JsonWriter& json, const Gpu& gpu);
void WriteHealth(JsonWriter& json, const Gpu& gpu);
void WriteNodeHealth(JsonWriter& json, const Node& node);
void WriteNodeFindings(JsonWriter& json, std::span<const HealthReason> findings);
/// Writes the fields that a process also has in a record of the past, such as an event.
void WriteProcess(JsonWriter& json, const Process& process);
/// Also writes what the process is doing. `now` is the time of its snapshot.
void WriteRunningProcess(JsonWriter& json, ProcessOnGpu entry, std::chrono::nanoseconds now);
/// Pass null if the holders are unknown.
void WriteHolders(JsonWriter& json, const std::vector<GpuHolder>* holders);

}  // namespace gpuward::api
