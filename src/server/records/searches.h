// Searches the audit log and the diagnostic runs of the whole fleet, a page at a time and newest
// first. One call reads a limited number of rows, so a page can be short or empty and still have a
// next one. These functions block on the database.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "control/audit_groups.h"
#include "model/diagnostic.h"
#include "model/host_list.h"
#include "model/recorded_gpus.h"
#include "store/connection.h"

namespace gpuward::server {

/// The place of a row in a search's order. Rows that are added later do not move it.
struct SearchPosition {
  /// Reads what `Text` has written.
  static std::optional<SearchPosition> Parse(std::string_view text);
  std::string Text() const;

  std::int64_t time_ms = 0;
  std::string node = {};
  std::string id = {};
};

/// The filters that both searches have. An empty filter admits everything.
struct SearchFilters {
  WallTime from = {};
  SearchPosition before = {};  ///< Only the rows that are older than this are read.
  std::optional<HostList> nodes = {};
  std::optional<RecordedGpuFilter> gpus = {};
  std::string id = {};
  std::size_t limit = 0;  ///< The most items on the page.
};

template <typename Item>
struct SearchPage {
  std::vector<Item> items = {};
  std::optional<SearchPosition> next = {};  ///< It is empty if no older row is left.
};

struct AuditSearch {
  SearchFilters common;
  std::string who = {};  ///< A part of the sender's name, in lower case.
  std::optional<Action> action = {};
  std::optional<Outcome> outcome = {};
  bool groups_like_entries = true;
};

/// `sql` is the connection of a `FleetStore`.
Result<SearchPage<AuditGroup>> SearchAudit(store::SqlConnection& sql, const AuditSearch& search);

struct DiagSearch {
  SearchFilters common;
  std::optional<Verdict> verdict = {};
};

/// `sql` is a connection to the nodes' records. Each report has only the selected GPUs, and
/// `verdict` applies to those.
Result<SearchPage<DiagReport>> SearchDiagRuns(store::SqlConnection& sql, const DiagSearch& search);

}  // namespace gpuward::server
