// The handlers that search the audit log and the diagnostic runs. They ask no node, so they also
// find the records of nodes that are down or have been removed.

#include "server/records/searches.h"

#include <algorithm>

#include "api/search_documents.h"
#include "server/routes/handlers.h"

namespace gpuward::server::routes {
namespace {

constexpr std::int64_t kMaxItemsInPage = 100;
constexpr std::int64_t kDefaultItemsInPage = 50;
constexpr std::size_t kMaxWhoBytes = 256;

template <typename Enum>
Result<std::optional<Enum>> OptionalChoice(const ServerRequest& request, std::string_view name) {
  const std::optional<std::string> word = request.parameters.Text(name);
  if (!word) return std::nullopt;
  return TRY(api::ParseChoice<Enum>(name, *word));
}

Result<SearchFilters> ReadSearch(const ServerRequest& request) {
  const api::RequestParameters& parameters = request.parameters;
  const auto [from, to] = TRY(parameters.Period(std::nullopt));
  const auto limit = TRY(parameters.Integer("limit", 1, kMaxItemsInPage));
  SearchFilters search{.from = from,
                       .before = {Milliseconds(to) + 1},
                       .nodes = TRY(request.Hosts()),
                       .id = parameters.Text("id").value_or(""),
                       .limit = static_cast<std::size_t>(limit.value_or(kDefaultItemsInPage))};
  if (!search.id.empty() && !api::IsCommandId(search.id))
    return api::BadParameter("id", Quoted(search.id) + " is not a valid ID for a command or a run");
  if (const auto entry =
          request.services.registry.Find(Lower(parameters.Text("node").value_or(""))))
    search.nodes = TRY(HostList::Parse(entry->name));
  if (const std::optional<std::string> text = parameters.Text("gpu")) {
    search.gpus = RecordedGpuFilter::Parse(*text);
    if (!search.gpus)
      return api::BadParameter("gpu", Quoted(*text) + " is neither an index nor a UUID");
  }
  if (const std::optional<std::string> text = parameters.Text("before")) {
    const std::optional<SearchPosition> position = SearchPosition::Parse(*text);
    if (!position)
      return api::BadParameter("before", Quoted(*text) + " is not the start of a page");
    if (position->time_ms < search.before.time_ms) search.before = *position;
  }
  return search;
}

api::SearchPageInfo PageInfoOf(const ServerRequest& request,
                               const std::optional<SearchPosition>& next) {
  const auto is_simulated = [](const auto& named) {
    return named.second->status.summary.simulated;
  };
  return {std::ranges::any_of(request.services.registry.All(), is_simulated),
          next ? next->Text() : ""};
}

}  // namespace

AsyncResponse AuditPage(const ServerRequest& request) {
  AuditSearch search{co_await Try(ReadSearch(request))};
  search.who = Lower(co_await Try(request.parameters.BoundedText("who", kMaxWhoBytes)));
  search.action = co_await Try(OptionalChoice<Action>(request, "action"));
  search.outcome = co_await Try(OptionalChoice<Outcome>(request, "outcome"));
  search.groups_like_entries = !co_await Try(request.parameters.Flag("ungrouped"));
  auto found = co_await request.services.database_worker.Run(
      [search](FleetStore& records) { return SearchAudit(records.Sql(), search); });
  SearchPage<AuditGroup> page = co_await Try(std::move(found));
  co_return co_await request.services.background.Run(
      [info = PageInfoOf(request, page.next), groups = std::move(page.items)] {
        return api::JsonResponse(api::AuditPageJson(info, groups));
      });
}

AsyncResponse DiagPage(const ServerRequest& request) {
  DiagSearch search{co_await Try(ReadSearch(request))};
  search.verdict = co_await Try(OptionalChoice<Verdict>(request, "verdict"));
  RecordService& records = request.services.records;
  if (const Result<> room = records.CheckRoomForReport(); !room) co_return Failure(room.error());
  auto found = co_await records.Report(
      [search](store::SqlConnection& sql) { return SearchDiagRuns(sql, search); });
  SearchPage<DiagReport> page = co_await Try(std::move(found));
  co_return co_await request.services.background.Run([info = PageInfoOf(request, page.next),
                                                      runs = std::move(page.items),
                                                      with_reports = !search.common.id.empty()] {
    return api::JsonResponse(api::DiagPageJson(info, runs, with_reports));
  });
}

}  // namespace gpuward::server::routes
