// The commands `gpuward server backup` and `gpuward server restore`.
#pragma once

#include <string>

#include "server/backup/restore_plan.h"
#include "server/startup.h"

namespace gpuward::server::backup {

struct RestoreOptions {
  bool confirmed = false;
  bool dry_run = false;
  RestorePolicy policy;
};

Result<ExitStatus> RunBackup(const ServerOptions& server, const std::string& file);

Result<ExitStatus> RunRestore(const ServerOptions& server, const std::string& file,
                              const RestoreOptions& options);

}  // namespace gpuward::server::backup
