#include "api/repair_documents.h"

#include "api/response.h"
#include "api/text_array.h"
#include "base/time/clock.h"
#include "model/repair_text.h"
#include "wire/fleet/repairs.h"

namespace gpuward::api {
namespace {

void WriteRepair(JsonWriter& json, const ListedRepair& listed) {
  const Repair& repair = listed.repair;
  json.Field("node", listed.node);
  json.Field("simulated", listed.simulated);
  json.Field("current", listed.is_current);
  json.Field("id", repair.id);
  json.Field("index", repair.index);
  json.Field("uuid", repair.uuid);
  json.Field("automatic", repair.automatic);
  json.Field("skip_breaker", repair.skips_breaker);
  json.Key("cause").TextOrNull(repair.cause);
  json.Field("remedy", EnumName(repair.remedy));
  json.Field("step", EnumName(repair.step));
  json.Field("ended", repair.HasEnded());
  json.Field("start", FormatTime(repair.started_at));
  json.Field("step_since", FormatTime(repair.step_since));
  json.Key("message").TextOrNull(repair.message);
  json.Key("action").TextOrNull(repair.action);
  json.Key("details").TextOrNull(DetailsOf(listed));
}

}  // namespace

std::string RepairsJson(const RepairList& list) {
  return JsonObject([&](JsonWriter& json) {
    json.Key("repairs").Objects(list.repairs,
                                [&](const ListedRepair& listed) { WriteRepair(json, listed); });
    WriteTexts(json.Key("unknown_nodes"), list.unknown_nodes);
  });
}

net::HttpResponse RepairsResponse(bool encoded, const RepairList& list) {
  return encoded ? EncodedResponse(wire::Encode(list)) : JsonResponse(RepairsJson(list));
}

std::string BreakerJson(const BreakerStatus& status) {
  return JsonObject([&](JsonWriter& json) {
    json.Field("stopped", status.stopped_at.has_value());
    json.Key("stopped_since").TextOrNull(status.stopped_at ? FormatTime(*status.stopped_at) : "");
    WriteTexts(json.Key("stopped_by"), status.stopped_by);
    json.Field("max_in_repair", status.max_in_repair);
    WriteTexts(json.Key("in_repair"), status.in_repair);
    WriteTexts(json.Key("waiting"), status.waiting);
    json.Field("stop_at_failures", status.stop_at_failures);
    json.Field("failure_window_seconds", Seconds(status.failure_window));
    WriteTexts(json.Key("recently_failed"), status.recently_failed);
    const BreakerText text = DescribeBreaker(status);
    json.Field("summary", text.summary);
    WriteTexts(json.Key("details"), text.details);
    json.Key("action").TextOrNull(text.action);
  });
}

net::HttpResponse BreakerResponse(bool encoded, const BreakerStatus& status) {
  return encoded ? EncodedResponse(wire::Encode(status)) : JsonResponse(BreakerJson(status));
}

}  // namespace gpuward::api
