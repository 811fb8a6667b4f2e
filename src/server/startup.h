// Starts the server: opens its database, loads its certificate authority, creates its first token
// and serves its port. The thread that calls `RunServer` runs the event loop.
#pragma once

#include <string>
#include <vector>

#include "base/error.h"
#include "config/options.h"

namespace gpuward::server {

/// The server's command-line options, as the user typed them. `RunServer` checks them.
struct ServerOptions {
  config::FlagValues flags;
  std::string listen = ":9491";
  std::string database;
  bool database_in_arguments = false;  ///< `database` is on the command line, where `ps` shows it.
  std::vector<std::string> names;  ///< More host names or addresses of this server, from `--name`.
  std::string certificate;
  std::string key;
  std::string ca_certificate;
  std::string ca_key;
  std::string report_interval = "10s";
  std::string certificate_life = "90d";
  std::string keep_records = "400d";
  std::string max_records_size = "20GiB";
  std::string max_repairs = "5%";
  std::string stop_repairs_at = "5%";
  std::string repair_delay = "10s";
  bool new_admin_token = false;
};

/// Serves until SIGTERM or SIGINT arrives. With `new_admin_token`, it replaces the admin token and
/// returns without serving.
Result<ExitStatus> RunServer(const ServerOptions& options);

}  // namespace gpuward::server
