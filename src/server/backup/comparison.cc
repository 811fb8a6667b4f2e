#include "server/backup/comparison.h"

#include "server/backup/table_loader.h"
#include "server/records/record_schema.h"
#include "store/sqlite.h"

namespace gpuward::server::backup {
namespace {

using store::SqlConnection;
using store::SqlRow;
using TableNames = std::set<std::string>;

/// How far the records have been stored.
struct RecordProgress {
  std::int64_t jobs = 0;
  std::map<std::pair<std::string, std::string>, std::int64_t> positions;  // By node and log ID.
};

Result<RecordProgress> ReadProgress(FleetSource& source) {
  RecordProgress progress;
  TRY(source.Read(RecordSchema(), [&](const TableSource& tables) -> Result<> {
    if (tables.version == 0) return {};
    progress.jobs = TRY(tables.count_rows("jobs"));
    const auto sql = TRY(LoadTemporary(RecordSchema(), tables, TableNames{"record_logs"}));
    return sql->Run("SELECT node, log_id, stored_through FROM record_logs", {},
                    [&](const SqlRow& row) {
                      progress.positions[{std::string(row.Bytes(0)), std::string(row.Bytes(1))}] =
                          row.Integer(2);
                    });
  }));
  return progress;
}

RecordComparison CompareRecords(RecordProgress backup, const RecordProgress& target) {
  RecordComparison records{backup.jobs, target.jobs};
  for (const auto& [log, position] : target.positions) {
    if (position > backup.positions[log]) records.nodes_ahead.insert(log.first);
  }
  return records;
}

void NoteUnseenEntry(const Receipt& receipt, AuditComparison& audit) {
  audit.target_is_behind = true;
  for (const Instruction& instruction : receipt.command.instructions) {
    if (instruction.action == Action::kJoin) audit.unseen_joins.insert(receipt.node);
    // The value is the token's name and its role, as in "ada (viewer)".
    if (instruction.action == Action::kTokenCreate)
      audit.unseen_tokens.insert(instruction.value.substr(0, instruction.value.find(' ')));
  }
}

Result<> CompareAudit(SqlConnection& backup, SqlConnection& target, Comparison& comparison) {
  AuditComparison audit;
  Result<> looked_up;
  const auto compare_entry = [&](const SqlRow& entry) {
    if (!looked_up) return;
    bool found = false;
    looked_up = target.Run("SELECT open, record FROM commands WHERE node = ?1 AND id = ?2",
                           {entry.Bytes(0), entry.Bytes(1)}, [&](const SqlRow& same) {
                             found = true;
                             if (entry.Integer(2) == 0 || same.Integer(0) != 0) return;
                             if (auto outcome = wire::FromBytes<Receipt>(same.Bytes(1)))
                               comparison.outcomes.push_back(*std::move(outcome));
                           });
    if (found) ++audit.shared;
    // The target may have pruned a minor entry.
    if (!found && entry.Integer(3) == 0)
      NoteUnseenEntry(wire::FromBytes<Receipt>(entry.Bytes(4)).value_or(Receipt()), audit);
  };
  TRY(backup.Run("SELECT node, id, open, minor, record FROM commands", {}, compare_entry));
  TRY(looked_up);
  audit.only_in_target = TRY(target.Integer("SELECT count(*) FROM commands")) - audit.shared;
  comparison.target.audit = std::move(audit);
  return {};
}

}  // namespace

Result<FleetMembers> ReadMembers(FleetStore& fleet) {
  FleetMembers members;
  TRY(fleet.Sql().Run("SELECT revision, certificate FROM fleet", {}, [&](const SqlRow& row) {
    members = {row.Integer(0), std::string(row.Bytes(1))};
  }));
  bool intact = true;
  TRY(fleet.Sql().Run("SELECT hash, record FROM tokens", {}, [&](const SqlRow& row) {
    const std::optional<Token> token = wire::FromBytes<Token>(row.Bytes(1));
    intact = intact && token;
    if (token) members.tokens.emplace(row.Bytes(0), *token);
  }));
  if (!intact) return Fail("a token in the database is damaged, or is from a later release");
  // No replica has this ID, so every node comes with its status.
  std::vector<StoredNode> nodes = TRY(fleet.NodesChangedAfter(0, "restore"));
  for (StoredNode& node : nodes) {
    const std::string name = node.name;
    members.nodes[name] = std::move(node);
  }
  return members;
}

Result<Comparison> Compare(FleetSource& backup, FleetStore& backup_fleet, FleetSource& target) {
  Comparison comparison;
  const auto tolerate_damage = [&](const Result<>& read) -> Result<> {
    if (read || !store::SqliteDatabase::IsDamage(read.error())) return read;
    comparison.damage.insert(read.error().message);
    return {};
  };

  // Each part is read by itself, so that damage to the audit log does not hide a revocation.
  TRY(tolerate_damage(target.Read(FleetSchema(), [&](const TableSource& tables) -> Result<> {
    if (tables.version == 0) return {};
    FleetStore fleet(
        TRY(LoadTemporary(FleetSchema(), tables, TableNames{"fleet", "tokens", "nodes"})));
    Result<FleetMembers> members = ReadMembers(fleet);
    if (members)
      comparison.target.members = *std::move(members);
    else
      comparison.damage.insert(members.error().message);
    return {};
  })));
  comparison.target.damaged = !comparison.damage.empty();

  if (comparison.target.members) {
    TRY(tolerate_damage(target.Read(FleetSchema(), [&](const TableSource& tables) -> Result<> {
      const auto audit = TRY(LoadTemporary(FleetSchema(), tables, TableNames{"commands"}));
      return CompareAudit(backup_fleet.Sql(), *audit, comparison);
    })));
  }

  RecordProgress in_backup = TRY(ReadProgress(backup));
  const Result<RecordProgress> in_target = ReadProgress(target);
  if (in_target)
    comparison.records = CompareRecords(std::move(in_backup), *in_target);
  else
    TRY(tolerate_damage(Failure(in_target.error())));
  return comparison;
}

}  // namespace gpuward::server::backup
