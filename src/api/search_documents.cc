#include "api/search_documents.h"

#include <algorithm>
#include <set>

#include "api/commands.h"
#include "api/diag_documents.h"
#include "api/response.h"
#include "api/text_array.h"
#include "control/receipt_text.h"
#include "model/host_ranges.h"

namespace gpuward::api {
namespace {

void WriteGroup(JsonWriter& json, const AuditGroup& group) {
  const std::set distinct(group.nodes.begin(), group.nodes.end());
  const std::vector nodes(distinct.begin(), distinct.end());
  json.Field("entries", group.nodes.size());
  json.Field("hosts", nodes.size() == 1 ? nodes.front() : FoldHostNames(nodes));
  json.Field("one_id", group.has_one_id);
  json.Field("oldest_time", FormatTime(group.oldest_time));
  json.Field("request", DescribeRequest(group.newest.command));
  WriteTexts(json.Key("details"), group.details);
  json.Key("newest").Object([&] { WriteReceipt(json, group.newest); });
}

}  // namespace

std::string AuditPageJson(const SearchPageInfo& info, std::span<const AuditGroup> groups) {
  const auto is_simulated = [](const AuditGroup& group) { return group.newest.simulated; };
  return JsonObject([&](JsonWriter& json) {
    json.Field("simulated", info.simulated || std::ranges::any_of(groups, is_simulated));
    json.Key("next").TextOrNull(info.next);
    json.Key("groups").Objects(groups, [&](const AuditGroup& group) { WriteGroup(json, group); });
  });
}

std::string DiagPageJson(const SearchPageInfo& info, std::span<const DiagReport> runs,
                         bool with_reports) {
  const auto is_simulated = [](const DiagReport& run) { return !run.simulation.empty(); };
  return JsonObject([&](JsonWriter& json) {
    json.Field("simulated", info.simulated || std::ranges::any_of(runs, is_simulated));
    json.Key("next").TextOrNull(info.next);
    json.Key("runs").Objects(runs, [&](const DiagReport& run) { WriteDiagOverview(json, run); });
    if (with_reports)
      json.Key("reports").Objects(runs, [&](const DiagReport& run) { WriteDiagReport(json, run); });
  });
}

}  // namespace gpuward::api
