// Writes the documents about repairs. Fields may be added, here and in api/schemas.yaml, but never
// changed. Any thread may call these functions.
#pragma once

#include <string>
#include <string_view>

#include "model/breaker_status.h"
#include "model/repair_list.h"
#include "net/http/message.h"

namespace gpuward::api {

inline constexpr std::string_view kRepairsRoute = "/v1/repairs";
inline constexpr std::string_view kBreakerRoute = "/v1/breaker";
inline constexpr std::string_view kBreakerResetRoute = "/v1/breaker/reset";

std::string RepairsJson(const RepairList& list);
/// The response has binary records if `encoded` is set, and otherwise JSON.
net::HttpResponse RepairsResponse(bool encoded, const RepairList& list);

std::string BreakerJson(const BreakerStatus& status);
net::HttpResponse BreakerResponse(bool encoded, const BreakerStatus& status);

}  // namespace gpuward::api
