// The program gpuward-server, which the command `gpuward server` executes.

#include "base/command_parser.h"
#include "base/system/process.h"
#include "server/startup.h"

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
    app.add_flag("--new-admin-token", options.new_admin_token,
                 "Replace the token admin and its file, and exit");
    config::DeclareOptions(app, options.flags, "--config --state-dir --node-name");
    const CommandParser parser(app, {"gpuward server --name fleet.example.org"});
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
    return server::RunServer(options);
  });
}
