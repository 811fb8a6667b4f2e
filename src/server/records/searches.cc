#include "server/records/searches.h"

#include <algorithm>

#include "base/text/strings.h"
#include "server/records/record_connection.h"
#include "wire/diag/messages.h"
#include "wire/fleet/messages.h"
#include "wire/records/shared_records.h"

namespace gpuward::server {
namespace {

using store::SqlRow;

/// How to read one table. `select` chooses the time, node, ID and record of a row, and ends where
/// a further condition can follow.
struct SearchedTable {
  std::string select;
  std::string_view id_column;
  bool id_is_blob;
  std::int64_t rows_in_query;
  std::int64_t max_rows_in_search;
};

/// Returns the name of the one node that is wanted, which the database can look up by itself.
std::string OnlyNodeOf(const SearchFilters& search) {
  const std::optional<HostList>& nodes = search.nodes;
  return nodes && nodes->Names().size() == 1 && nodes->Globs().empty() ? nodes->Names().front()
                                                                       : "";
}

/// Offers the records of the wanted nodes to `take`, until it returns false for a record that
/// belongs on the next page. Returns the position from which that page starts.
Result<std::optional<SearchPosition>> Scan(
    store::SqlConnection& sql, const SearchedTable& table, const SearchFilters& search,
    const std::function<bool(const std::string& node, std::string_view record)>& take) {
  const std::string only_node = OnlyNodeOf(search);
  const std::string statement = fmt::format(
      "{0} time >= ?1 AND time <= ?2 AND (time, node, {1}) < (?2, ?3, ?4) AND {1} {2} ?5 AND "
      "node {3} ?7 ORDER BY time DESC, node DESC, {1} DESC LIMIT ?6",
      table.select, table.id_column, search.id.empty() ? ">=" : "=",
      only_node.empty() ? ">=" : "=");
  const auto id_value = [&](const std::string& id) {
    return table.id_is_blob ? store::SqlValue(store::Blob{id}) : store::SqlValue(id);
  };
  SearchPosition reached = search.before;
  for (std::int64_t read = 0; read < table.max_rows_in_search; read += table.rows_in_query) {
    const SearchPosition start = reached;
    std::int64_t rows = 0;
    bool is_full = false;
    TRY(sql.Run(statement,
                {Milliseconds(search.from), start.time_ms, start.node, id_value(start.id),
                 id_value(search.id), table.rows_in_query, only_node},
                [&](const SqlRow& row) {
                  ++rows;
                  if (is_full) return;
                  std::string node(row.Bytes(1));
                  const bool is_wanted = !search.nodes || search.nodes->Covers(node);
                  is_full = is_wanted && !take(node, row.Bytes(3));
                  if (!is_full)
                    reached = {row.Integer(0), std::move(node), std::string(row.Bytes(2))};
                }));
    if (is_full) break;
    if (rows < table.rows_in_query) return std::nullopt;
  }
  return reached;
}

bool IsWanted(const AuditSearch& search, const Receipt& receipt) {
  const std::optional<RecordedGpuFilter>& gpus = search.common.gpus;
  const auto is_selected = [&](const ChangeRecord& change) {
    return !gpus || gpus->Admits(change.index, change.uuid);
  };
  return Lower(receipt.command.who).contains(search.who) &&
         (!search.action || receipt.command.Has(*search.action)) &&
         (!search.outcome || receipt.outcome == *search.outcome) &&
         (!gpus || std::ranges::any_of(receipt.changes, is_selected));
}

}  // namespace

std::optional<SearchPosition> SearchPosition::Parse(std::string_view text) {
  const std::size_t first = text.find('~');
  if (first == std::string_view::npos) return std::nullopt;
  const std::size_t second = text.find('~', first + 1);
  const auto time_ms = ParseInteger(text.substr(0, first));
  const bool is_printable = std::ranges::all_of(text, [](char c) { return c >= ' ' && c <= '~'; });
  if (second == std::string_view::npos || !time_ms || !is_printable) return std::nullopt;
  return SearchPosition{*time_ms, std::string(text.substr(first + 1, second - first - 1)),
                        std::string(text.substr(second + 1))};
}

std::string SearchPosition::Text() const { return fmt::format("{}~{}~{}", time_ms, node, id); }

Result<SearchPage<AuditGroup>> SearchAudit(store::SqlConnection& sql, const AuditSearch& search) {
  const SearchedTable table{.select = "SELECT time, node, id, record FROM commands WHERE",
                            .id_column = "id",
                            .id_is_blob = false,
                            .rows_in_query = 2000,
                            .max_rows_in_search = 20'000};
  AuditGrouper grouper(search.common.limit, search.groups_like_entries);
  const auto take = [&](const std::string&, std::string_view record) {
    std::optional<Receipt> receipt = wire::FromBytes<Receipt>(record);
    return !receipt || !IsWanted(search, *receipt) || grouper.Add(*std::move(receipt));
  };
  std::optional<SearchPosition> next = TRY(Scan(sql, table, search.common, take));
  return SearchPage<AuditGroup>{std::move(grouper).Finish(), std::move(next)};
}

Result<SearchPage<DiagReport>> SearchDiagRuns(store::SqlConnection& sql, const DiagSearch& search) {
  const SearchedTable table{
      .select = fmt::format("SELECT time, node, name, record FROM node_records WHERE kind = {} AND",
                            std::to_underlying(wire::RecordKind::kDiagRun)),
      .id_column = "name",
      .id_is_blob = true,
      .rows_in_query = 200,
      .max_rows_in_search = 10'000};
  const std::optional<RecordedGpuFilter>& gpus = search.common.gpus;
  SearchPage<DiagReport> page;
  const auto take = [&](const std::string& node, std::string_view record) {
    std::optional<DiagReport> run = wire::DecodeDiagReport(record);
    if (!run) return true;
    std::erase_if(run->devices, [&](const DeviceDiagnosis& device) {
      return gpus && !gpus->Admits(device.index, device.gpu_uuid);
    });
    if (gpus && run->devices.empty()) return true;
    if (search.verdict && (!run->ended_at || VerdictOf(*run) != *search.verdict)) return true;
    if (page.items.size() == search.common.limit) return false;
    run->node = node;
    page.items.push_back(*std::move(run));
    return true;
  };
  page.next = TRY(Scan(sql, table, search.common, take));
  return page;
}

}  // namespace gpuward::server
