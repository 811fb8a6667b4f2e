// Writes the JSON documents of a server's searches, each of which returns one page of records.
// Fields may be added, here and in api/schemas.yaml, but never changed. Any thread may call these
// functions.
#pragma once

#include <span>
#include <string>
#include <string_view>

#include "control/audit_groups.h"
#include "model/diagnostic.h"

namespace gpuward::api {

inline constexpr std::string_view kAuditSearchRoute = "/v1/audit/search";
inline constexpr std::string_view kDiagSearchRoute = "/v1/diag/search";

struct SearchPageInfo {
  bool simulated = false;  ///< The fleet has a simulated node.
  std::string next = {};   ///< The value of `before` for the next page, or empty on the last page.
};

std::string AuditPageJson(const SearchPageInfo& info, std::span<const AuditGroup> groups);
std::string DiagPageJson(const SearchPageInfo& info, std::span<const DiagReport> runs,
                         bool with_reports);

}  // namespace gpuward::api
