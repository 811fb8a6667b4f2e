#include "server/repair/breaker_store.h"

#include <algorithm>

#include "base/text/strings.h"
#include "server/records/record_connection.h"

namespace gpuward::server {
namespace {

using store::SqlConnection;
using store::SqlRow;

WallTime TimeIn(const SqlRow& row, int column) {
  return WallTime(std::chrono::milliseconds(row.Integer(column)));
}

Result<BreakerState> ReadState(SqlConnection& sql) {
  BreakerState state;
  TRY(sql.Run("SELECT stopped_at, stopped_by FROM breaker_stop", {}, [&](const SqlRow& row) {
    state.stopped_at = TimeIn(row, 0);
    for (const std::string_view node : Split(row.Bytes(1), ','))
      state.stopped_by.emplace_back(node);
  }));
  TRY(sql.Run("SELECT node, faults, risen_at FROM breaker_faults", {}, [&](const SqlRow& row) {
    state.faults[std::string(row.Bytes(0))] = {row.Integer(1), TimeIn(row, 2)};
  }));
  return state;
}

Result<> WriteChanges(SqlConnection& sql, const BreakerState& before, const BreakerState& after) {
  if (before.stopped_at && !after.stopped_at) TRY(sql.Run("DELETE FROM breaker_stop"));
  if (!before.stopped_at && after.stopped_at) {
    TRY(sql.Run("INSERT INTO breaker_stop VALUES (1, ?1, ?2)",
                {Milliseconds(*after.stopped_at), Join(after.stopped_by, ",")}));
  }
  for (const auto& [node, faults] : before.faults) {
    if (!after.faults.contains(node))
      TRY(sql.Run("DELETE FROM breaker_faults WHERE node = ?1", {node}));
  }
  for (const auto& [node, faults] : after.faults) {
    if (before.faults.contains(node) && before.faults.at(node) == faults) continue;
    TRY(
        sql.Run("INSERT INTO breaker_faults VALUES (?1, ?2, ?3) ON CONFLICT (node) DO UPDATE SET "
                "faults = excluded.faults, risen_at = excluded.risen_at",
                {node, faults.count, Milliseconds(faults.risen_at)}));
  }
  return {};
}

/// Adds what has been committed since the snapshot was taken, such as another replica's permits.
Result<FleetSnapshot> WithLatestRows(FleetStore& database, FleetSnapshot fleet) {
  std::vector<StoredNode> rows = TRY(database.NodesChangedAfter(fleet.revision, fleet.replica));
  for (StoredNode& row : rows) {
    auto place =
        std::ranges::lower_bound(fleet.nodes, row.name, {},
                                 [](const auto& node) -> const std::string& { return node->name; });
    if (place == fleet.nodes.end() || (*place)->name != row.name)
      place = fleet.nodes.insert(place, std::make_shared<NodeEntry>(row.name));
    *place = std::make_shared<NodeEntry>(MergeRow(place->get(), std::move(row)));
  }
  return fleet;
}

}  // namespace

Result<BreakerDecision> DecideAndStore(FleetStore& database, const FleetSnapshot& fleet,
                                       const BreakerLimits& limits) {
  const BreakerState seen = TRY(ReadState(database.Sql()));
  BreakerDecision decision = DecideRepairs(fleet, seen, limits);
  if (decision.state == seen && decision.changed_permits.empty()) return decision;
  TRY(database.ChangeNodes([&]() -> Result<> {
    const BreakerState before = TRY(ReadState(database.Sql()));
    decision = DecideRepairs(TRY(WithLatestRows(database, fleet)), before, limits);
    for (const auto& [name, ids] : decision.changed_permits) {
      NodeSpec spec = TRY(database.GetNode(name)).spec;
      spec.permitted_repairs = ids;
      TRY(database.PutSpec(name, spec));
    }
    return WriteChanges(database.Sql(), before, decision.state);
  }));
  return decision;
}

Result<> ResetBreaker(FleetStore& database, const FleetSnapshot& fleet,
                      const Receipt& audit_record) {
  return database.ChangeNodes([&]() -> Result<> {
    const BreakerState before = TRY(ReadState(database.Sql()));
    const BreakerState after = StateAfterReset(TRY(WithLatestRows(database, fleet)), before);
    TRY(database.InsertReceipt(audit_record, false));
    return WriteChanges(database.Sql(), before, after);
  });
}

}  // namespace gpuward::server
