// gpuward-server, which `gpuward server` becomes.

#include "base/command_parser.h"
#include "base/system/process.h"
#include "server/startup.h"

int main(int argc, char** argv) {
  using namespace gpuward;
  return RunProgram([&]() -> Result<ExitStatus> {
    FillStandardDescriptors();
    CLI::App app(
        "Keeps a fleet's nodes in one place, and relays commands to them. SIGHUP reloads the "
        "certificates.",
        "gpuward server");
    app.set_version_flag("--version", "gpuward " + std::string(Version()));
    server::Options options;
    const auto add = [&](const std::string& flag, auto& value, const std::string& type,
                         const std::string& help) {
      return app.add_option(flag, value, help)->type_name(type);
    };
    add("--listen", options.listen, "ADDRESS", "For nodes and people alike [:9491]");
    add("--database", options.database, "URL",
        "A SQLite file, or postgresql://… [$GPUWARD_DATABASE, else in the state directory]");
    add("--name", options.names, "NAME", "Another name or address for its own certificate")
        ->allow_extra_args(false);
    add("--cert", options.certificate, "FILE",
        "A site's certificate and chain, shown to all but gpuward's own programs")
        ->needs(add("--key", options.key, "FILE", "Its key"));
    add("--ca-cert", options.ca_certificate, "FILE", "A site's authority, in place of its own")
        ->needs(add("--ca-key", options.ca_key, "FILE", "Its key"));
    app.get_option("--key")->needs("--cert");
    app.get_option("--ca-key")->needs("--ca-cert");
    add("--report-interval", options.report_interval, "DURATION", "Between a node's reports [10s]");
    add("--certificate-life", options.certificate_life, "DURATION",
        "Of a node's, which is renewed halfway [90d]");
    app.add_flag("--new-admin-token", options.new_admin_token,
                 "Replace the token admin and its file, and exit");
    config::DeclareOptions(app, options.flags, "--config --state-dir --node-name");
    const CommandParser parser(app, {"gpuward server --name fleet.example.org"});
    const CommandArguments given = parser.Sort({argv + 1, argv + argc});
    if (!TRY(parser.Parse(given))) return ExitStatus::kDone;
    if (options.new_admin_token) {
      TRY(given.AllowOnly(
          "--new-admin-token --database --ca-cert --ca-key --config --state-dir --node-name",
          "with --new-admin-token"));
    }
    options.database_in_arguments = !options.database.empty();
    if (options.database.empty()) options.database = Environment("GPUWARD_DATABASE").value_or("");
    return server::RunServer(options);
  });
}
