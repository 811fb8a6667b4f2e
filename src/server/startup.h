// Starting the server: its database, its authority, its first token and its port.
#pragma once

#include <string>
#include <vector>

#include "base/error.h"
#include "config/options.h"

namespace gpuward::server {

/// As they were typed.
struct Options {
  config::Flags flags;
  std::string listen = ":9491";
  std::string database;
  bool database_in_arguments = false;
  std::vector<std::string> names;
  std::string certificate;
  std::string key;
  std::string ca_certificate;
  std::string ca_key;
  std::string report_interval = "10s";
  std::string certificate_life = "90d";
  bool new_admin_token = false;
};

/// Until a signal ends it.
Result<ExitStatus> RunServer(const Options& options);

}  // namespace gpuward::server
