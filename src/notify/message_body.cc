#include "notify/message_body.h"

#include <algorithm>
#include <set>

#include "base/formats/json_writer.h"
#include "base/text/unicode.h"
#include "notify/message_text.h"

namespace gpuward::notify {
namespace {

using enum NotificationKind;

// Many web servers refuse a body of over 1 MB.
constexpr std::size_t kMaxIncidentsInJson = 500;
constexpr std::chrono::minutes kAlertLifetime{15};

bool IsTest(const Incident& incident) {
  return incident.node.empty() && incident.code == kTestCode;
}

void WriteIncident(JsonWriter& json, const Incident& incident) {
  const bool recovered = incident.state == IncidentState::kRecovered;
  json.Field("id", incident.id);
  json.Field("kind",
             IsTest(incident) ? kTestCode : EnumName(recovered ? kRecovery : incident.kind));
  json.Key("recovered_from").TextOrNull(recovered ? EnumName(incident.kind) : "");
  json.Key("node").TextOrNull(incident.node);
  json.Field("gpu", incident.gpu);
  json.Key("uuid").TextOrNull(incident.uuid);
  json.Key("code").TextOrNull(incident.code);
  json.Field("message", incident.message);
  json.Key("action").TextOrNull(recovered ? "" : incident.action);
  json.Key("jobs").Objects(incident.jobs, [&](const AffectedJob& job) {
    json.Key("kind").TextOrNull(job.kind);
    json.Key("id").TextOrNull(job.id);
    json.Key("namespace").TextOrNull(job.pod_namespace);
    json.Key("user").TextOrNull(job.user);
    json.Key("account").TextOrNull(job.account);
  });
  json.Field("since", FormatTime(incident.since));
  json.Field("time", FormatTime(incident.time));
  json.Field("simulated", incident.simulated);
}

void WriteJson(JsonWriter& json, std::span<const Incident> incidents) {
  std::set<std::string_view> nodes;
  for (const Incident& incident : incidents) nodes.insert(incident.node);
  nodes.erase("");
  const auto listed = incidents.first(std::min(incidents.size(), kMaxIncidentsInJson));
  json.Field("text", DescribeIncidents(incidents));
  json.Key("nodes").Array(nodes, [&](std::string_view node) { json.Value(node); });
  json.Key("incidents").Objects(listed, [&](const Incident& each) { WriteIncident(json, each); });
  json.Field("incidents_left_out", incidents.size() - listed.size());
}

/// Slack reads mentions and links between angle brackets, even with `mrkdwn` off.
std::string EscapeForSlack(std::string_view text) {
  std::string escaped;
  for (const char c : text) {
    switch (c) {
      case '&':
        escaped += "&amp;";
        break;
      case '<':
        escaped += "&lt;";
        break;
      case '>':
        escaped += "&gt;";
        break;
      default:
        escaped += c;
    }
  }
  return escaped;
}

void WriteSlack(JsonWriter& json, std::span<const Incident> incidents) {
  json.Field("text", EscapeForSlack(DescribeIncidents(incidents)));
  json.Field("mrkdwn", false);
  json.Field("unfurl_links", false);
}

std::string_view SeverityOf(const Incident& incident) {
  if (incident.kind == kWarning) return "warning";
  const bool needs_someone =
      incident.kind != kRepair || incident.code == "failed" || incident.code == kAnnouncementCode;
  return needs_someone ? "critical" : "info";
}

/// The labels identify an alert, so the end of a fault has the same labels as the fault.
void WriteAlert(JsonWriter& json, const Incident& incident, WallTime now) {
  constexpr auto kNames =
      NameList("GpuwardGpuFailed", "GpuwardGpuLost", "GpuwardNodeFailed", "GpuwardNodeDown",
               "GpuwardRepair", "GpuwardRecovery", "GpuwardWarning");
  static_assert(kNames.size() == kEnumNames<NotificationKind>.size());
  const auto add = [&](std::string_view name, std::string_view text) {
    if (!text.empty()) json.Field(name, Printable(text));
  };
  json.Key("labels").Object([&] {
    add("alertname",
        IsTest(incident) ? "GpuwardTest" : kNames[static_cast<std::size_t>(incident.kind)]);
    add("severity", SeverityOf(incident));
    add("node", incident.node);
    add("gpu", incident.gpu ? std::to_string(*incident.gpu) : "");
    add("uuid", incident.uuid);
    add("code", incident.code);
    add("simulated", incident.simulated ? "true" : "");
  });
  json.Key("annotations").Object([&] {
    add("summary", Headline(incident));
    add("description", incident.message);
    add("action", incident.action);
    add("jobs", DescribeJobs(incident.jobs));
  });
  // Alertmanager refuses an alert that ends before it starts, as it could after a clock was set.
  const WallTime end = incident.state == IncidentState::kRaised ? now + kAlertLifetime
                                                                : std::min(incident.time, now);
  json.Field("startsAt", FormatTime(std::min({incident.since, now, end})));
  json.Field("endsAt", FormatTime(end));
}

}  // namespace

std::string MessageBody(NotificationFormat format, std::span<const Incident> incidents,
                        WallTime now) {
  JsonWriter json;
  switch (format) {
    case NotificationFormat::kJson:
      json.Object([&] { WriteJson(json, incidents); });
      break;
    case NotificationFormat::kSlack:
      json.Object([&] { WriteSlack(json, incidents); });
      break;
    case NotificationFormat::kAlertmanager:
      json.Objects(incidents, [&](const Incident& incident) { WriteAlert(json, incident, now); });
      break;
  }
  return std::move(json).Finish();
}

std::string TestMessageBody(NotificationFormat format, const std::string& target, WallTime now) {
  const Incident test{.kind = kRepair,
                      .code = std::string(kTestCode),
                      .message = "someone has tested the notification target " + target,
                      .since = now,
                      .time = now};
  return MessageBody(format, std::span(&test, 1), now);
}

}  // namespace gpuward::notify
