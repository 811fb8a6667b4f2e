// Changes to a simulated node. Scenarios and `gpuward sim` make theirs the same way.
#pragma once

#include <optional>
#include <span>
#include <string>
#include <string_view>

#include "base/error.h"
#include "sim/state.h"

namespace gpuward::sim {

/// A value, `name` or `uuid`. The text `auto` gives a value back to the scenario.
Result<> SetValue(const SimState& state, SimGpu& gpu, std::string_view key, std::string_view text);

Result<> SetFault(SimGpu& gpu, std::string_view fault, std::string_view call);
Result<> SetLatency(SimState& state, std::string_view duration, std::string_view call);
Result<> SetDriver(SimState& state, std::string_view driver);
Result<> SetOrder(SimState& state, std::string_view order);

/// What `nvidia-smi --gpu-reset --id=…` does.
Result<> ResetAsNvidiaSmi(const std::string& directory, SimState& state, std::string_view id);

struct NewProcess {
  std::optional<std::uint32_t> pid = {};
  std::string name = {};  ///< Empty for a real process, which has its own.
  std::string memory = "1GiB";
  std::string contexts = "compute";  ///< With commas between.
  std::optional<unsigned> mig_slot = {};
  unsigned partition = 0;
  std::string period = "0";
};

/// One that has no PID gets a name, and a PID that no real process can have.
NewProcess WithDefaults(SimState& state, NewProcess process);
/// It does all the work that no other process does.
Result<> AddProcess(SimGpu& gpu, const NewProcess& wanted);
Result<> ResizeProcess(SimGpu& gpu, std::uint32_t pid, std::string_view memory);
/// All of them if no PID is given.
Result<> RemoveProcesses(std::span<SimGpu* const> gpus, std::optional<std::uint32_t> pid);

struct NewMigInstance {
  std::string profile;  ///< "2g.20gb", or "1c.2g.20gb".
  std::optional<unsigned> slot = {};
  std::optional<unsigned> gpu_instance = {};
};

/// Turns MIG on, if it is not.
Result<const SimMigInstance*> AddMigInstance(SimGpu& gpu, const NewMigInstance& wanted);
Result<> RemoveMigInstance(SimGpu& gpu, unsigned slot);

}  // namespace gpuward::sim
