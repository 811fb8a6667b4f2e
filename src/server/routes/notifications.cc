// The handlers that list, add, test and remove the targets of notifications.

#include "api/notification_documents.h"
#include "base/text/strings.h"
#include "notify/notifier.h"
#include "server/routes/handlers.h"

namespace gpuward::server::routes {
namespace {

using notify::NotificationStore;

constexpr std::size_t kMaxHostsBytes = 4096;

Result<NotificationTarget> ReadTarget(const ServerRequest& request) {
  const api::RequestParameters& given = request.parameters;
  NotificationTarget target{.name = Lower(given.Text("name").value_or("")),
                            .format = TRY(api::ParseChoice<NotificationFormat>(
                                "format", Lower(given.Text("format").value_or("json")))),
                            .on = DefaultNotificationKinds(),
                            .hosts = TRY(given.BoundedText("node", kMaxHostsBytes)),
                            .created = std::chrono::system_clock::now(),
                            .creator = request.token.name};
  TRY(CheckTargetName(target.name));
  TRY(CheckTargetUrl(given.Text("url").value_or("")));
  if (!TRY(request.Hosts())) target.hosts.clear();
  if (const std::optional<std::string> kinds = given.Text("on")) {
    std::set<NotificationKind> chosen;
    for (const std::string_view word : Split(*kinds, ','))
      chosen.insert(TRY(api::ParseChoice<NotificationKind>("on", Lower(Trim(word)))));
    target.on.assign(chosen.begin(), chosen.end());
  }
  if (const Result<> valid = CheckNotificationKinds(target.on); !valid)
    return api::BadParameter("on", valid.error().message, valid.error().hint);
  return target;
}

Result<> CheckRoomFor(NotificationStore& store, const std::string& name) {
  const std::vector<notify::TargetQueue> queues = TRY(store.Targets());
  if (std::ranges::any_of(queues, [&](const auto& queue) { return queue.target.name == name; })) {
    return Fail(ErrorCode::kNameTaken, "there is already a notification target named " + name,
                "remove it first, or choose another name");
  }
  if (queues.size() < kMaxNotificationTargets) return {};
  return BadInput(fmt::format("a fleet can have at most {} targets", kMaxNotificationTargets));
}

/// Returns an awaitable that makes a change, and adds it to the audit log in the same transaction.
auto ChangeTargets(const ServerRequest& request, Receipt audit_record,
                   notify::Notifier::StoreWork change) {
  return request.services.database_worker.Run(
      [audit_record = std::move(audit_record), change = std::move(change)](FleetStore& fleet) {
        return fleet.Sql().Transact(true, [&]() -> Result<> {
          NotificationStore store(fleet.Sql());
          TRY(store.Lock());
          TRY(change(store));
          TRY(fleet.InsertReceipt(audit_record, false));
          return {};
        });
      });
}

net::HttpResponse TargetsResponse(const ServerRequest& request, const wire::TargetList& list) {
  return request.encoded ? api::EncodedResponse(wire::EncodeNotifyRecord(list))
                         : api::JsonResponse(api::NotificationTargetsJson(list.targets));
}

}  // namespace

AsyncResponse ListNotificationTargets(const ServerRequest& request) {
  auto queues = co_await request.services.database_worker.Run(
      [](FleetStore& fleet) { return NotificationStore(fleet.Sql()).Targets(); });
  wire::TargetList list;
  for (notify::TargetQueue& queue : co_await Try(std::move(queues)))
    list.targets.push_back(std::move(queue.target));
  co_return TargetsResponse(request, list);
}

AsyncResponse AddNotificationTarget(const ServerRequest& request) {
  const NotificationTarget target = co_await Try(ReadTarget(request));
  const TargetAddress address{.url = request.parameters.Text("url").value_or("")};
  const std::string description = fmt::format("{} ({})", target.name, EnumName(target.format));
  Result<> added =
      co_await ChangeTargets(request, request.AuditRecord("", Action::kNotifyAdd, description),
                             [target, address](NotificationStore& store) -> Result<> {
                               TRY(CheckRoomFor(store, target.name));
                               return store.PutTarget(target, address);
                             });
  co_await Try(std::move(added));
  request.services.notifier.ReloadTargets();
  co_return TargetsResponse(request, {{target}});
}

AsyncResponse TestNotificationTarget(const ServerRequest& request) {
  co_await Try(CheckTargetName(request.path_value));
  auto found =
      co_await request.services.database_worker.Run([name = request.path_value](FleetStore& fleet) {
        return NotificationStore(fleet.Sql()).FindTarget(name);
      });
  const auto [target, address] = co_await Try(std::move(found));
  const Result<> sent = co_await request.services.notifier.SendTest(target, address);
  if (!sent) co_return Fail(ErrorCode::kFailed, sent.error().message);
  co_return TargetsResponse(request, {{target}});
}

AsyncResponse RemoveNotificationTarget(const ServerRequest& request) {
  const std::string name = request.path_value;
  co_await Try(CheckTargetName(name));
  Result<> removed =
      co_await ChangeTargets(request, request.AuditRecord("", Action::kNotifyRemove, name),
                             [name](NotificationStore& store) -> Result<> {
                               TRY(store.FindTarget(name));
                               return store.RemoveTarget(name);
                             });
  co_await Try(std::move(removed));
  request.services.notifier.ReloadTargets();
  co_return TargetsResponse(request, {});
}

}  // namespace gpuward::server::routes
