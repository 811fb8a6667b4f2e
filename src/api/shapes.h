// The JSON documents of /v1, which the CLI prints too. Fields may be added, never changed.
#pragma once

#include <chrono>
#include <string>
#include <string_view>

#include "base/formats/json_writer.h"
#include "model/node.h"
#include "net/http/message.h"

namespace gpuward::api {

/// Ages are as of `now`, a time since boot.
std::string GpusJson(const Node& node, std::chrono::nanoseconds now);
std::string TopologyJson(const Node& node);

/// The fields that open every document about a node.
void WriteHeading(JsonWriter& json, const Node& node);

// Fields that several documents share.
void WriteIdentity(JsonWriter& json, const Gpu& gpu);
void WriteHealth(JsonWriter& json, const Gpu& gpu);
void WriteProcess(JsonWriter& json, const Process& process);

net::Response JsonResponse(std::string document);
net::Response TextResponse(std::string text);

/// For gpuward's own programs, which accept `kRecordsType`.
net::Response EncodedResponse(std::string bytes);

/// An RFC 9457 problem document. `more` adds fields.
net::Response Problem(int status, std::string_view code, std::string_view detail);
net::Response Problem(int status, std::string_view code, std::string_view detail,
                      const std::function<void(JsonWriter&)>& more);

}  // namespace gpuward::api
