// Writes the JSON documents about a fleet's nodes and tokens, and the text of a token itself.
// Fields may be added, here and in api/schemas.yaml, but never changed. Any thread may call these
// functions.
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

/// Lists the tokens. Pass `secret` only when `tokens` is a single token that has just been created.
std::string TokensJson(std::span<const Token> tokens, std::string_view secret = {});

/// Returns "gpuward_SECRET_PIN". The pin is the fingerprint of the server's certificate authority,
/// so the token's holder can verify the server without a CA file.
std::string TokenText(std::string_view secret, std::string_view pin);
/// Returns the token's pin, or nothing if the text is not a token.
std::optional<std::string> AuthorityPinOf(std::string_view token);

}  // namespace gpuward::api
