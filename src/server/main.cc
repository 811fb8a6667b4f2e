// The program gpuward-server, which the command `gpuward server` executes.

#include "base/command_parser.h"
#include "base/system/process.h"
#include "server/backup/commands.h"
#include "server/startup.h"

namespace {

/// Gives `command` the server's options that are in `flags`.
void ShareOptions(CLI::App& app, CLI::App& command,
                  std::initializer_list<std::pair<const char*, std::string&>> flags) {
  for (const auto& [flag, value] : flags) {
    const CLI::Option* original = app.get_option(flag);
    command.add_option(flag, value, original->get_description())
        ->type_name(original->get_type_name());
  }
}

}  // namespace

int main(int argc, char** argv) {
  using namespace gpuward;
  return RunProgram([&]() -> Result<ExitStatus> {
    FillStandardDescriptors();
    CLI::App app(
        "Runs a fleet's server, which collects the nodes' reports and relays commands to them. "
        "SIGHUP reloads the certificates and the prices.",
        "gpuward server");
    app.set_version_flag("--version", "gpuward " + std::string(Version()));
    server::ServerOptions options;
    const auto add = [&](const std::string& flag, auto& value, const std::string& type,
                         const std::string& help) {
      return app.add_option(flag, value, help)->type_name(type);
    };
    add("--listen", options.listen, "ADDRESS", "The TLS port for both nodes and users [:9491]");
    add("--database", options.database, "URL",
        "A SQLite file, or postgresql://… [$GPUWARD_DATABASE, else a file in the state directory]");
    add("--name", options.names, "NAME", "An extra name or address for the server's certificate")
        ->allow_extra_args(false);
    add("--cert", options.certificate, "FILE",
        "Your site's certificate chain, for browsers, Prometheus and commands with --ca-file")
        ->needs(add("--key", options.key, "FILE", "The private key for --cert"));
    add("--ca-cert", options.ca_certificate, "FILE",
        "Your site's certificate authority, to use instead of the server's own")
        ->needs(add("--ca-key", options.ca_key, "FILE", "The private key for --ca-cert"));
    app.get_option("--key")->needs("--cert");
    app.get_option("--ca-key")->needs("--ca-cert");
    add("--report-interval", options.report_interval, "DURATION",
        "How often each node reports [10s]");
    add("--certificate-life", options.certificate_life, "DURATION",
        "How long a node's certificate is valid; it is renewed after half that time [90d]");
    add("--keep-records", options.keep_records, "DURATION",
        "How long to keep the nodes' jobs, usage, events and test results [400d]");
    add("--max-records-size", options.max_records_size, "SIZE",
        "Delete the oldest of those records once they take this much space [20GiB]");
    add("--max-repairs", options.max_repairs, "NODES",
        "How many nodes may be in repair at once, as a number or a percentage [5%]");
    add("--stop-repairs-at", options.stop_repairs_at, "NODES",
        "Stop all repair when this many nodes fail within 10 minutes [5%, and at least 3]");
    add("--repair-delay", options.repair_delay, "DURATION",
        "How long each repair waits to see whether other nodes fail too [10s]");
    app.add_flag("--new-admin-token", options.new_admin_token,
                 "Replace the token admin and its file, and exit");

    std::string file;
    CLI::App& backup = *app.add_subcommand(
        "backup", "Copy the server's database to one file, even while the server runs");
    backup.add_option("FILE", file, "The file to write. It will hold the fleet's secrets")
        ->required();
    ShareOptions(app, backup, {{"--database", options.database}});

    server::backup::RestoreOptions choices;
    CLI::App& restore =
        *app.add_subcommand("restore", "Replace the database of a stopped server with a backup");
    restore.add_option("FILE", file, "A backup, or a copy of a server's SQLite file")->required();
    restore.add_flag("--yes", choices.confirmed, "Go ahead with the restore")
        ->excludes(
            restore.add_flag("--dry-run", choices.dry_run, "Only say what the restore would undo"));
    restore.add_flag("--keep-tokens", choices.policy.keep_tokens,
                     "Do not expire the backup's tokens");
    restore.add_flag("--undo-revocations", choices.policy.undo_revocations,
                     "Bring back the nodes and tokens that have been revoked since the backup");
    ShareOptions(app, restore,
                 {{"--database", options.database},
                  {"--ca-cert", options.ca_certificate},
                  {"--ca-key", options.ca_key}});
    restore.get_option("--ca-cert")->needs("--ca-key");
    restore.get_option("--ca-key")->needs("--ca-cert");

    for (CLI::App* command : {&app, &backup, &restore})
      config::DeclareOptions(*command, options.flags, "--config --state-dir --node-name");
    const CommandParser parser(
        app, {"gpuward server --name fleet.example.org", "gpuward server backup fleet.backup",
              "gpuward server restore fleet.backup --dry-run",
              "gpuward server restore fleet.backup --yes --keep-tokens"});
    const CommandArguments arguments = parser.Classify({argv + 1, argv + argc});
    if (!TRY(parser.Parse(arguments))) return ExitStatus::kDone;
    if (options.new_admin_token) {
      TRY(arguments.AllowOnly(
          "--new-admin-token --database --ca-cert --ca-key --config --state-dir --node-name",
          "with --new-admin-token"));
    }
    options.database_in_arguments = !options.database.empty();
    if (options.database.empty())
      options.database = GetEnvironmentVariable("GPUWARD_DATABASE").value_or("");
    if (arguments.command == &backup) return server::backup::RunBackup(options, file);
    if (arguments.command == &restore) return server::backup::RunRestore(options, file, choices);
    return server::RunServer(options);
  });
}
