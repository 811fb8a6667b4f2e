// The command `gpuward repair`, and those of its subcommands that work on this node and on the
// fleet alike.
#pragma once

#include "cli/options.h"
#include "cli/source/node_source.h"

namespace gpuward::cli {

struct RepairOptions {
  std::string remedy = "auto";
  bool dry_run = false;
  bool skip_breaker = false;
  bool no_wait = false;
};

/// Starts the repairs, and follows them until each has ended.
Result<ExitStatus> RepairGpus(NodeSource& source, const CommonOptions& common,
                              const RepairOptions& options);
Result<ExitStatus> ListRepairs(NodeSource& source, const CommonOptions& common);
Result<ExitStatus> CancelRepairs(NodeSource& source, const CommonOptions& common);

}  // namespace gpuward::cli
