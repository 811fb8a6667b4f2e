// The published snapshot, to and from bytes. snapshot.fbs is the format.
#pragma once

#include <expected>
#include <string>
#include <string_view>

#include "model/node.h"

namespace gpuward::wire {

inline constexpr std::uint16_t kFormatVersion = 1;
inline constexpr std::size_t kLargestSnapshot = std::size_t{16} << 20;

/// Under the runtime directory. The public one holds no processes and nothing about the agent.
inline constexpr const char* kFullFile = "/snapshot";
inline constexpr const char* kPublicDirectory = "/public";
inline constexpr const char* kPublicFile = "/public/snapshot";
inline constexpr const char* kGenerationFile = "/public/generation";

std::string Encode(const Node& node);

/// Safe on any bytes.
std::expected<Node, std::string> Decode(std::string_view bytes);

}  // namespace gpuward::wire
