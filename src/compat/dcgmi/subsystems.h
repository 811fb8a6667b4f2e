// Declares dcgmi's subsystems. Their layouts and messages match DCGM 4.6, because scripts parse
// them.
#pragma once

#include "compat/dcgmi/arguments.h"
#include "compat/dcgmi/host_engine.h"

namespace gpuward::compat::dcgmi {

/// A subcommand of dcgmi, such as `dmon` or `health`.
struct Subsystem {
  std::string_view name;
  std::string_view replacement;  ///< The gpuward command to suggest for unsupported uses.
  std::span<const FlagSpec> flags = {};
  /// This is null if the front does not support the subsystem.
  Result<ExitStatus> (*run)(HostEngine&, const ParsedFlags&) = nullptr;
};

Subsystem DiagSubsystem();
Subsystem DiscoverySubsystem();
Subsystem DmonSubsystem();
Subsystem GroupSubsystem();
Subsystem HealthSubsystem();
Subsystem NvlinkSubsystem();
Subsystem PolicySubsystem();
Subsystem StatsSubsystem();
Subsystem TopoSubsystem();

}  // namespace gpuward::compat::dcgmi
