#include "api/card_document.h"

#include "api/diag_documents.h"
#include "api/response.h"
#include "base/time/clock.h"
#include "model/card_text.h"

namespace gpuward::api {
namespace {

void WriteFaults(JsonWriter& json, const CardLife& life) {
  json.Field("repeat_offender", life.is_repeat_offender);
  json.Field("standing", DescribeStanding(life));
  json.Field("new_start", life.new_start_at.transform(FormatTime));
  json.Key("fatal_faults").Objects(life.fatal_faults, [&](const CardFatalFault& each) {
    json.Field("node", each.node);
    json.Field("time", FormatTime(each.fault.time));
    json.Field("code", each.fault.code);
    json.Field("counts", each.counts);
  });
  json.Key("events").Objects(life.events, [&](const CardEvent& event) {
    json.Field("node", event.node);
    json.Field("time", FormatTime(event.time));
    json.Field("code", event.code);
    json.Field("severity", EnumName(event.severity));
    json.Field("message", event.message);
    json.Key("kernel_line").TextOrNull(event.kernel_line);
  });
  json.Field("has_more_events", life.has_more_events);
}

}  // namespace

std::string CardJson(const CardLife& life) {
  return JsonObject([&](JsonWriter& json) {
    json.Field("simulated", life.simulated);
    json.Field("uuid", life.identity.uuid);
    json.Key("uuid_note").TextOrNull(UuidNote(life));
    json.Field("vendor", EnumName(life.vendor));
    json.Key("name").TextOrNull(life.identity.name);
    json.Key("pci_id").TextOrNull(life.identity.pci_id);
    json.Key("serial").TextOrNull(life.serial);
    json.Key("attributes").Object([&] {
      for (const auto& [key, value] : life.attributes) json.Field(key, value);
    });
    json.Key("places").Objects(life.places, [&](const CardPlace& place) {
      json.Field("node", place.node);
      json.Key("pci_address").TextOrNull(place.pci_address);
      json.Field("first_seen", place.first_seen.transform(FormatTime));
      json.Field("last_seen", place.last_seen.transform(FormatTime));
      json.Key("driver_version").TextOrNull(place.driver_version);
      json.Field("current", place.is_current);
    });
    WriteFaults(json, life);
    json.Key("wear").Object([&] {
      for (const auto& [key, value] : life.wear) json.Field(key, value);
    });
    json.Key("tests").Objects(life.tests,
                              [&](const DiagReport& run) { WriteDiagReport(json, run); });
  });
}

}  // namespace gpuward::api
