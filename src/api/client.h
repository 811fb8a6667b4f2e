// What gpuward's own programs ask of an agent over its Unix socket. These routes are not public.
#pragma once

#include <string>
#include <string_view>

#include "base/error.h"

namespace gpuward::api {

inline constexpr std::string_view kSnapshotRoute = "/internal/snapshot";
inline constexpr std::string_view kYieldRoute = "/internal/yield";

/// The encoded snapshot, with the processes that the caller may see.
Result<std::string> FetchSnapshot(const std::string& socket);

/// Asks an on-demand agent to leave now. Fails for a real agent, or for another user's.
Result<> AskToYield(const std::string& socket);

}  // namespace gpuward::api
