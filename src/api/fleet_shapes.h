// The JSON documents about a fleet's nodes and tokens. Fields may be added, never changed.
#pragma once

#include <span>
#include <string>

#include "base/formats/json_writer.h"
#include "model/fleet.h"

namespace gpuward::api {

inline constexpr std::string_view kNodesRoute = "/v1/nodes";
inline constexpr std::string_view kDeclareRoute = "/v1/declarations";
inline constexpr std::string_view kTokensRoute = "/v1/tokens";
inline constexpr std::string_view kJoinRoute = "/v1/join";

std::string NodeJson(const NodeView& node);
std::string NodesJson(std::span<const NodeView> nodes, bool with_gpus);

/// `secret` is of the only one, if that has just been made.
std::string TokensJson(std::span<const Token> tokens, std::string_view secret = {});

/// A token is "gpuward_SECRET_PIN". It names its server's authority, so its holder needs no more.
std::string TokenText(std::string_view secret, std::string_view pin);
/// None if it is not a token.
std::optional<std::string> PinIn(std::string_view token);

/// Small enough for every GPU of a large fleet. Of a node that is not connected, it only counts
/// them.
void WriteMapNode(JsonWriter& json, const NodeView& node, std::span<const GpuSummary> gpus);

}  // namespace gpuward::api
