// The command `gpuward server restore`. The fleet's tables are amended in a temporary database, and
// then written to the target. The records, which are far larger, go there straight from the backup.

#include <sys/stat.h>
#include <unistd.h>

#include <cstdio>

#include "base/system/random.h"
#include "base/text/unicode.h"
#include "base/time/timestamp.h"
#include "config/directories.h"
#include "server/auth/authority.h"
#include "server/backup/backup_file.h"
#include "server/backup/commands.h"
#include "server/backup/file_argument.h"
#include "server/backup/restore_report.h"
#include "server/backup/server_database.h"
#include "server/backup/table_loader.h"

namespace gpuward::server::backup {
namespace {

using store::Blob;

Result<OpenedBackup> OpenAnyBackup(const std::string& file, const DatabaseLocation& location) {
  const FileKind kind = TRY(InspectFileArgument(file, location));
  if (kind == FileKind::kMissing) return BadInput("there is no file " + file);
  if (kind == FileKind::kBackup) return OpenBackup(file, ServerSchemas());
  if (kind == FileKind::kOther)
    return Fail(file + " is neither a backup nor a server's database, or its start is damaged",
                "name a file that `gpuward server backup` has written");
  return OpenedBackup{TRY(OpenSqliteCopy(file)),
                      WallTime(std::chrono::nanoseconds(ReadFileStamp(file).modified_ns))};
}

Result<FleetStore> LoadFleet(FleetSource& backup, const std::string& file) {
  std::unique_ptr<store::SqlConnection> sql;
  TRY(backup.Read(FleetSchema(), [&](const TableSource& tables) -> Result<> {
    if (tables.version == 0) return Fail("there is no fleet in " + file);
    sql = TRY(LoadTemporary(FleetSchema(), tables));
    return {};
  }));
  return FleetStore(std::move(sql));
}

Result<> PrepareToWrite(const std::string& directory, const DatabaseLocation& location) {
  for (const std::string& path : {directory, location.sqlite_file}) {
    if (struct stat status{};
        geteuid() == 0 && stat(path.c_str(), &status) == 0 && status.st_uid != 0)
      return Fail(fmt::format("{} belongs to the user with ID {}, who could not open root's files",
                              path, status.st_uid),
                  "run the restore as that user");
  }
  TRY(MakeDirectories(directory, 0755));
  if (access(directory.c_str(), W_OK) != 0) return FailWithErrno("cannot write in {}", directory);
  return {};
}

/// Every node gets a revision above both the backup's and the target's. Revocations and join tokens
/// therefore keep their order, and so do those that come later.
Result<> StoreMembers(FleetStore& fleet, const FleetMembers& members) {
  store::SqlConnection& sql = fleet.Sql();
  TRY(sql.Run("UPDATE fleet SET revision = ?1, started = 1", {members.revision}));
  NodeStatuses statuses;
  TRY(fleet.ChangeNodes([&]() -> Result<> {
    for (const auto& [name, node] : members.nodes) {
      TRY(fleet.PutSpec(name, node.spec));
      if (node.status && !node.spec.removed) statuses.emplace_back(name, *node.status);
    }
    TRY(sql.Run("DELETE FROM tokens"));
    for (const auto& [hash, token] : members.tokens)
      TRY(sql.Run("INSERT INTO tokens VALUES (?1, ?2, ?3)",
                  {token.name, hash, Blob{wire::ToBytes(token)}}));
    return {};
  }));
  return fleet.PutStatuses(statuses);
}

/// Removes what was in flight during the backup, so that no command is passed on a second time.
Result<> SettleCommands(store::SqlConnection& sql, const std::vector<Receipt>& outcomes) {
  for (const Receipt& receipt : outcomes)
    TRY(sql.Run("UPDATE commands SET open = 0, record = ?1 WHERE node = ?2 AND id = ?3",
                {Blob{wire::ToBytes(receipt)}, receipt.node, receipt.command.id}));
  // The server stops asking about the others. A node may have forgotten such an old command, and
  // would wrongly say that it never got it.
  return sql.Script(
      "UPDATE commands SET open = 2 WHERE open = 1; DELETE FROM letters; DELETE FROM replicas");
}

Receipt AuditEntry(WallTime made_at, RestorePolicy policy) {
  const std::string value = fmt::format("the backup of {}{}{}", FormatTime(made_at),
                                        policy.keep_tokens ? " --keep-tokens" : "",
                                        policy.undo_revocations ? " --undo-revocations" : "");
  return {"",
          {.id = RandomHex(8),
           .time = std::chrono::system_clock::now(),
           .who = "server",
           .instructions = {{Action::kRestore, value}}},
          Outcome::kDone};
}

/// Returns the text of the new token `admin`.
Result<std::string> AmendFleet(FleetStore& fleet, const RestorePlan& plan,
                               const Comparison& comparison, const Receipt& audit_entry,
                               const net::CertificateAuthority& authority) {
  TRY(StoreMembers(fleet, plan.members));
  std::string admin_token;
  TRY(fleet.Sql().Transact(false, [&]() -> Result<> {
    TRY(SettleCommands(fleet.Sql(), comparison.outcomes));
    TRY(fleet.InsertReceipt(audit_entry, false));
    admin_token = TRY(ReplaceAdminToken(fleet, authority));
    return {};
  }));
  return admin_token;
}

Result<> WriteTarget(ServerDatabase& target, FleetStore& fleet, FleetSource& backup) {
  return backup.Read(RecordSchema(), [&](const TableSource& records) -> Result<> {
    const std::vector<std::string> kept = TRY(target.Replace(
        TablesOf(fleet.Sql(), SqlDialect::kSqlite, FleetSchema().migrations.size()), records));
    fmt::print("\nRestored {}.\n", Printable(target.Name()));
    if (!kept.empty()) fmt::print("The old files are kept. Delete them once the fleet works:\n");
    for (const std::string& file : kept) fmt::print("  {}*\n", Printable(file));
    return {};
  });
}

}  // namespace

Result<ExitStatus> RunRestore(const ServerOptions& server, const std::string& file,
                              const RestoreOptions& options) {
  const std::string state = config::StateDirectory(TRY(config::Load(server.flags)));
  const std::string directory = state + config::kServerDirectory;
  const DatabaseLocation location =
      TRY(LocateDatabase(server.database, server.database_in_arguments, directory));

  const OpenedBackup backup = TRY(OpenAnyBackup(file, location));
  FleetStore fleet = TRY(LoadFleet(*backup.source, file));
  const Result<FleetMembers> members = ReadMembers(fleet);
  if (!members) return Fail(file + ": " + members.error().message, "restore another backup");
  if (members->authority.empty() && server.ca_certificate.empty())
    return BadInput(file + " is from a server that uses your site's certificate authority",
                    "pass the same --ca-cert and --ca-key as to the server");
  const net::CertificateAuthority authority =
      TRY(LoadAuthority(server.ca_certificate, server.ca_key, fleet));

  const std::unique_ptr<ServerDatabase> target = TRY(OpenServerDatabase(location));
  if (options.confirmed) {
    TRY(PrepareToWrite(directory, location));
    TRY(target->Lock());
  }
  Result<Comparison> comparison = Compare(*backup.source, fleet, *target);
  if (!comparison && comparison.error().hint.empty())
    comparison.error().hint = "try again, or restore into a new, empty database";
  if (!comparison) return Failure(comparison.error());
  const RestorePlan plan =
      PlanRestore(*members, comparison->target, options.policy, std::chrono::system_clock::now());
  fmt::print("The backup of {} replaces {}.\n\n{}", FormatLocalTime(backup.made_at),
             Printable(target->Name()), DescribeRestore(plan, *comparison));
  if (options.dry_run) fmt::print("\nThis was a dry run, so nothing has been changed.\n");
  std::fflush(stdout);
  if (options.dry_run) return ExitStatus::kDone;
  if (!options.confirmed)
    return BadInput("nothing has been changed, because a restore has to be confirmed",
                    "stop the server, and run the command again with --yes");

  const std::string admin_token = TRY(
      AmendFleet(fleet, plan, *comparison, AuditEntry(backup.made_at, options.policy), authority));
  TRY(WriteTarget(*target, fleet, *backup.source));
  const std::string token_file = state + config::kAdminTokenFile;
  if (const Result<> written = ReplaceFile(token_file, admin_token + '\n', 0600); !written)
    return Fail(written.error().message,
                "the restore itself is complete; run `gpuward server --new-admin-token`");
  fmt::print("The new token admin is in {}. You can start the server now.\n",
             Printable(token_file));
  return ExitStatus::kDone;
}

}  // namespace gpuward::server::backup
