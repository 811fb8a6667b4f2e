// The commands under `gpuward notify`.

#include "api/notification_documents.h"
#include "base/text/strings.h"
#include "base/time/timestamp.h"
#include "cli/commands/fleet/commands.h"
#include "cli/render/table.h"
#include "config/config.h"
#include "notify/message_body.h"
#include "notify/webhook.h"

namespace gpuward::cli {
namespace {

constexpr std::chrono::seconds kDeliveryTime{15};

Result<std::string> TargetName(const DelegatedCommand& call) {
  std::string name = Lower(call.parameters.at("name"));
  TRY(CheckTargetName(name));
  return name;
}

Result<std::vector<NotificationTarget>> Ask(api::FleetClient& client, std::string_view method,
                                            std::string_view path,
                                            const api::QueryParameters& parameters = {}) {
  const std::string route = fmt::format("{}{}", api::kNotificationTargetsRoute, path);
  const std::string answer = TRY(client.Call(method, route, parameters, kDeliveryTime));
  return TRY(wire::DecodeNotifyRecord<wire::TargetList>(answer)).targets;
}

Result<ExitStatus> PrintOutcome(const DelegatedCommand& call,
                                std::span<const NotificationTarget> targets,
                                const std::string& sentence) {
  return Print(call.common.json ? api::NotificationTargetsJson(targets)
                                : Terminal::OfStdout().Wrap(sentence));
}

std::string ShowKinds(const std::vector<NotificationKind>& kinds) {
  if (kinds == DefaultNotificationKinds()) return "default";
  std::vector<std::string_view> names;
  std::ranges::transform(kinds, std::back_inserter(names), EnumName<NotificationKind>);
  return Join(names, ",");
}

}  // namespace

Result<ExitStatus> AddNotificationTarget(api::FleetClient& client, const DelegatedCommand& call) {
  const std::string name = TRY(TargetName(call));
  api::QueryParameters parameters{
      {"url", TRY(notify::ReadUrlFile(call.parameters.at("url_file")))}};
  for (const auto& [key, value] : call.parameters) {
    if (key != "url_file") parameters.emplace_back(key, value);
  }
  if (!call.common.nodes.empty()) parameters.emplace_back("node", Join(call.common.nodes, ","));
  return PrintOutcome(call, TRY(Ask(client, "POST", "", parameters)),
                      fmt::format("Added {0}. Try it with `gpuward notify test {0}`.", name));
}

Result<ExitStatus> ListNotificationTargets(api::FleetClient& client, const DelegatedCommand& call) {
  const std::vector<NotificationTarget> targets = TRY(Ask(client, "GET", ""));
  if (call.common.json) return Print(api::NotificationTargetsJson(targets));
  const Terminal terminal = Terminal::OfStdout();
  if (targets.empty()) return Print("There is no target. Add one with `gpuward notify add`.\n");
  TextTable table({{"NAME"},
                   {"FORMAT"},
                   {"ON", false, 0, 12},
                   {"NODES", false, 0, 12},
                   {"PENDING", true},
                   {"LAST DELIVERY", false, 1}});
  std::string problems;
  for (const NotificationTarget& target : targets) {
    table.Add({{target.name},
               {std::string(EnumName(target.format))},
               {ShowKinds(target.on)},
               {target.hosts.empty() ? "all" : target.hosts},
               {std::to_string(target.pending)},
               {target.delivered_at.transform(FormatLocalTime).value_or("never")}});
    if (target.failures == 0) continue;
    problems += terminal.Wrap(fmt::format("{} is failing: {} (failures in a row: {})", target.name,
                                          target.last_error, target.failures),
                              TextStyle::kRed);
  }
  return Print(table.Render(terminal) + (problems.empty() ? "" : "\n" + problems));
}

Result<ExitStatus> TestNotificationTarget(api::FleetClient& client, const DelegatedCommand& call) {
  const std::string name = TRY(TargetName(call));
  return PrintOutcome(call, TRY(Ask(client, "POST", fmt::format("/{}/test", name))),
                      name + " has accepted a test message from the server.");
}

Result<std::optional<ExitStatus>> TestTargetInConfig(const DelegatedCommand& call) {
  if (call.common.TargetsFleet()) return std::nullopt;
  const std::string name = TRY(TargetName(call));
  const config::Config config = TRY(config::Load(call.common.flags));
  const auto target = std::ranges::find(config.policy.notify, name, &config::NotifyTarget::name);
  if (target == config.policy.notify.end()) return std::nullopt;
  const WallTime now = std::chrono::system_clock::now();
  TRY(notify::PostToWebhook({{.url_file = target->url_file},
                             notify::TestMessageBody(target->format, name, now),
                             config.sysroot}));
  const NotificationTarget tested{.name = name,
                                  .format = target->format,
                                  .on = target->on,
                                  .created = now,
                                  .creator = "config"};
  return PrintOutcome(call, std::span(&tested, 1),
                      name + " has accepted a test message from this node.");
}

Result<ExitStatus> RemoveNotificationTarget(api::FleetClient& client,
                                            const DelegatedCommand& call) {
  const std::string name = TRY(TargetName(call));
  return PrintOutcome(call, TRY(Ask(client, "DELETE", "/" + name)),
                      fmt::format("Removed {}.", name));
}

}  // namespace gpuward::cli
