#include "kube/status.h"

#include "api/response.h"
#include "base/formats/json_writer.h"
#include "base/text/strings.h"
#include "base/text/unicode.h"

namespace gpuward::kube {
namespace {

int CountDevices(const OfferedResource& resource, bool healthy_only) {
  int count = 0;
  for (const OfferedDevice& offered : resource.devices)
    count += healthy_only && !offered.why_unhealthy.empty() ? 0 : offered.replicas;
  return count;
}

std::vector<std::string> WarningsOf(const PluginStatus& status) {
  std::vector<std::string> warnings = status.plan.warnings;
  if (status.plan.waiting_for.empty() && !status.plan.agent_problem.empty())
    warnings.push_back("this status is based on the agent's last snapshot: " +
                       status.plan.agent_problem);
  warnings.insert(warnings.end(), status.problems.begin(), status.problems.end());
  return warnings;
}

std::string LineOf(const DeviceStatus& device) {
  std::string line = fmt::format("  {}: {}", device.name,
                                 device.resource.empty() ? device.why_not_offered : device.id);
  if (device.replicas > 1) line += fmt::format(", {} replicas", device.replicas);
  if (!device.why_unhealthy.empty()) line += ", " + device.why_unhealthy;
  if (!device.holders.empty()) line += "; held by " + Join(device.holders, ", ");
  return line;
}

std::string TextOf(const PluginStatus& status) {
  const NodePlan& plan = status.plan;
  std::vector<std::string> lines;
  const auto add_devices = [&](std::string_view resource) {
    for (const DeviceStatus& device : plan.devices) {
      if (device.resource == resource) lines.push_back(LineOf(device));
    }
  };
  if (!plan.waiting_for.empty()) lines.push_back("Nothing is offered yet: " + plan.waiting_for);
  for (const auto& [name, resource] : plan.offer.resources) {
    lines.push_back(fmt::format("{}: {} of {} healthy", name, CountDevices(resource, true),
                                CountDevices(resource, false)));
    if (const auto why = status.unregistered.find(name); why != status.unregistered.end())
      lines.back() += ", NOT REGISTERED: " + why->second;
    add_devices(name);
  }
  if (std::ranges::count(plan.devices, kDraResource, &DeviceStatus::resource) > 0) {
    const auto why = status.unregistered.find(kDraResource);
    lines.push_back(
        fmt::format("Through DRA, as {}:{}", kDraDriver,
                    why == status.unregistered.end() ? "" : " NOT REGISTERED: " + why->second));
    add_devices(kDraResource);
  }
  if (std::ranges::count(plan.devices, "", &DeviceStatus::resource) > 0)
    lines.emplace_back("Not offered:");
  add_devices("");
  if (lines.empty())
    lines.emplace_back("The agent shows no GPU. If the node has one, `gpuward doctor` says why.");
  for (const std::string& warning : WarningsOf(status)) lines.push_back("Warning: " + warning);

  std::string text;
  for (const std::string& line : lines) text += Printable(line) + '\n';
  return text;
}

std::string JsonOf(const PluginStatus& status) {
  const NodePlan& plan = status.plan;
  JsonWriter json;
  const auto text = [&](const std::string& item) { json.Value(item); };
  json.Object([&] {
    json.Field("node", status.node_name);
    json.Key("waiting_for").TextOrNull(plan.waiting_for);
    json.Key("resources").Objects(plan.offer.resources, [&](const auto& entry) {
      json.Field("name", entry.first);
      json.Field("devices", CountDevices(entry.second, false));
      json.Field("healthy", CountDevices(entry.second, true));
      json.Field("registered", !status.unregistered.contains(entry.first));
    });
    json.Key("devices").Objects(plan.devices, [&](const DeviceStatus& device) {
      json.Field("name", device.name);
      json.Field("uuid", device.uuid);
      json.Key("resource").TextOrNull(device.resource);
      json.Key("id").TextOrNull(device.id);
      json.Field("replicas", device.replicas);
      json.Key("unhealthy").TextOrNull(device.why_unhealthy);
      json.Key("not_offered").TextOrNull(device.why_not_offered);
      json.Key("holders").Array(device.holders, text);
    });
    json.Key("labels").Object([&] {
      for (const auto& [name, value] : plan.report.labels.value_or(NodeLabels()))
        json.Field(name, value);
    });
    json.Key("warnings").Array(WarningsOf(status), text);
  });
  return std::move(json).Finish();
}

}  // namespace

net::HttpResponse AnswerStatus(const net::HttpRequest& request, const PluginStatus& status) {
  if (request.path == "/healthz") return api::TextResponse("ok\n");
  if (request.path == "/readyz") {
    if (!status.plan.waiting_for.empty())
      return api::ProblemResponse(503, "waiting", status.plan.waiting_for);
    if (status.unregistered.empty()) return api::TextResponse("ok\n");
    const auto& [name, why] = *status.unregistered.begin();
    return api::ProblemResponse(503, "not_registered", fmt::format("{}: {}", name, why));
  }
  if (request.path != kStatusRoute || !request.peer.uid)
    return api::ProblemResponse(404, "unknown_route",
                                "there is nothing at " + Quoted(request.path));
  return request.accept == "application/json" ? api::JsonResponse(JsonOf(status))
                                              : api::TextResponse(TextOf(status));
}

}  // namespace gpuward::kube
