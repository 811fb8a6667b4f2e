// dcgmi's subsystems. Their layouts and messages are those of DCGM 4.6, as scripts parse them.
#pragma once

#include "compat/dcgmi/arguments.h"
#include "compat/dcgmi/host.h"

namespace gpuward::compat::dcgmi {

struct Subsystem {
  std::string_view name;
  std::string_view instead;  ///< The gpuward command that does what this one does not.
  std::span<const Flag> flags = {};
  Result<ExitStatus> (*run)(Host&, const Arguments&) = nullptr;  ///< Null if it is not supported.
};

Subsystem DiagSubsystem();
Subsystem DiscoverySubsystem();
Subsystem DmonSubsystem();
Subsystem GroupSubsystem();
Subsystem HealthSubsystem();
Subsystem StatsSubsystem();

}  // namespace gpuward::compat::dcgmi
