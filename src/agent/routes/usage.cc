#include "agent/routes/handlers.h"
#include "api/record_documents.h"
#include "api/record_requests.h"
#include "api/response.h"

namespace gpuward::agent::routes {
namespace {

Result<UsageReport> BuildReport(HistoryStore& history_store, UsageReportBuilder builder,
                                const UsageQuery& query, const Node& node,
                                const CallerAccess& access) {
  const std::optional<Day> first_recorded_day =
      history_store.ForEachDailyUsage(query.first_day, query.end_day, [&](const DailyUsage& usage) {
        const UsageOwner& owner = usage.owner;
        if (owner.kind == UsageKind::kUsed && !access.SeesAll() && owner.uid != access.Uid())
          return;
        builder.Add({usage.day, node.name, owner.kind, owner.user, owner.account,
                     owner.pod_namespace, owner.model, ToThousandths(usage.amounts)});
      });
  UsageReport report = TRY(std::move(builder).Finish());
  report.simulated = !node.simulation.empty();
  report.first_recorded_day = first_recorded_day;
  report.only_own = !access.SeesAll();
  report.store_error = history_store.TakeReadError();
  if (report.store_error.empty()) report.store_error = history_store.StoreError();
  return report;
}

}  // namespace

Result<net::HttpResponse> UsageByOwner(const AgentRequest& request) {
  TRY(request.RequireKnownCaller("usage"));
  TRY(request.RequirePermanentAgent("a report of usage needs"));
  const UsageQuery query =
      TRY(api::UsageQueryOf(request.parameters, std::chrono::system_clock::now()));
  NodeRecords& node_records = request.context.node_records;
  if (node_records.Store().IsBusy()) return DiskIsBusy();
  const auto respond = [query, prices = request.context.config.policy.prices,
                        access = request.access,
                        node = node_records.LastNode()](HistoryStore& history_store) {
    const Result<UsageReport> report =
        BuildReport(history_store, {query, prices}, query, *node, access);
    if (!report) return api::ProblemResponse(report.error());
    return access.AcceptsRecords() ? api::EncodedResponse(wire::Encode(*report))
                                   : api::JsonResponse(api::UsageJson(*report));
  };
  // Use is booked when it is saved, so the report waits for a save.
  return net::HttpResponse{
      .deferred = [&node_records, respond](const std::shared_ptr<net::Responder>& exchange) {
        node_records.AfterNextSave([&node_records, respond, exchange] {
          ReplyFromStore(node_records.Store(), exchange, respond);
        });
      }};
}

}  // namespace gpuward::agent::routes
