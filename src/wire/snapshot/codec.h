// Encodes and decodes the snapshot, which is the `Node` that the agent publishes after each round.
// snapshot.fbs describes the format. Any thread may call these functions.
#pragma once

#include <string>
#include <string_view>

#include "base/error.h"
#include "model/node.h"

namespace gpuward::wire {

inline constexpr std::uint16_t kFormatVersion = 1;
inline constexpr std::size_t kMaxSnapshotBytes = std::size_t{16} << 20;

/// These paths are relative to the agent's runtime directory. The public snapshot holds no
/// processes and nothing about the agent itself.
inline constexpr const char* kFullFile = "/snapshot";
inline constexpr const char* kPublicDirectory = "/public";
inline constexpr const char* kPublicFile = "/public/snapshot";
inline constexpr const char* kGenerationFile = "/public/generation";

std::string Encode(const Node& node);

/// Decodes untrusted bytes. Fails if they are damaged or have another format version.
Result<Node> Decode(std::string_view bytes);

}  // namespace gpuward::wire
