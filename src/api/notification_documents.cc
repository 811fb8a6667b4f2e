#include "api/notification_documents.h"

#include "api/response.h"

namespace gpuward::api {

std::string NotificationTargetsJson(std::span<const NotificationTarget> targets) {
  return JsonObject([&](JsonWriter& json) {
    json.Key("targets").Objects(targets, [&](const NotificationTarget& target) {
      json.Field("name", target.name);
      json.Field("format", EnumName(target.format));
      json.Key("on").Array(target.on, [&](NotificationKind kind) { json.Value(EnumName(kind)); });
      json.Key("hosts").TextOrNull(target.hosts);
      json.Field("created", FormatTime(target.created));
      json.Field("creator", target.creator);
      json.Field("pending", target.pending);
      json.Field("failures", target.failures);
      json.Key("last_error").TextOrNull(target.last_error);
      json.Field("last_delivery", target.delivered_at.transform(FormatTime));
    });
  });
}

}  // namespace gpuward::api
