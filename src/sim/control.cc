#include "sim/control.h"

#include <numeric>

#include "base/text/quantity.h"
#include "base/text/strings.h"
#include "base/time/clock.h"
#include "sim/contexts.h"
#include "sim/drm/card.h"
#include "sim/values.h"

namespace gpuward::sim {
namespace {

// This is above the kernel's largest PID.
constexpr std::uint32_t kFirstMadeUpPid = 5'000'001;

Result<std::uint64_t> MemoryOfProfile(std::string_view profile) {
  const auto parts = Split(profile, '.');
  const std::string_view size = parts.back();
  const auto gigabytes =
      size.ends_with("gb") ? ParseInteger(size.substr(0, size.size() - 2)) : std::nullopt;
  const bool sliced = parts.size() >= 2 && parts[parts.size() - 2].ends_with('g');
  if (!gigabytes || *gigabytes < 1 || *gigabytes > 1024 || !sliced || parts.size() > 3) {
    return BadInput(Quoted(profile) + " is not a MIG profile",
                    "write it like 2g.20gb or 1c.2g.20gb");
  }
  return (*gigabytes * 1024 - 256) << 20;  // An instance has a little less than its name says.
}

}  // namespace

Result<> SetValue(const SimState& state, SimGpu& gpu, std::string_view key, std::string_view text) {
  if (key == "name" || key == "uuid") {
    key == "name" ? gpu.name.Set(text) : gpu.uuid.Set(text);
    return {};
  }
  const ValueKey which(TRY(ParseChoice(key, kValueNames)));
  const bool automatic = Trim(text) == "auto";
  const Result<SimValue> parsed =
      automatic ? gpu.scenario_values[which.index] : ParseValue(kValueNames[which.index], text);
  if (!parsed && which.index == ValueKey("compute_mode").index) {
    return BadInput(
        Quoted(text) + " is not a compute mode",
        "write default, exclusive_process, exclusive_thread, prohibited or NVML's number");
  }
  const SimValue value = TRY(parsed);
  if (which.index == ValueKey("load").index &&
      (value.status != nvml::Return::kSuccess || std::max(value.idle, value.busy) > 1)) {
    return BadInput("the load must be between 0 and 1");
  }
  if (which.index == ValueKey("noise_ratio").index && value.idle > 0.5)
    return BadInput("noise_ratio must be between 0 and 0.5");
  if (which.index == ValueKey("partitions").index && value.status != nvml::Return::kNotSupported &&
      (gpu.driver != KernelDriver::kAmdgpu ||
       std::ranges::count(std::array{1.0, 2.0, 4.0, 8.0}, value.idle) == 0)) {
    return BadInput("partitions is for amdgpu, and must be 1, 2, 4 or 8");
  }
  gpu.SaveIntegrals(state.Now());
  gpu[which] = value;
  if (which.index == ValueKey("memory_used_bytes").index) gpu.memory_used_is_set = !automatic;
  if (which.index == ValueKey("energy_joules").index)
    gpu.saved_integrals[ValueKey("power_watts").index] = 0;
  return {};
}

Result<> SetFault(SimGpu& gpu, std::string_view fault, std::string_view call,
                  const FaultOptions& options) {
  std::vector<std::string_view> names(kFaultNames.begin(), kFaultNames.end());
  names.insert(names.end(), kWorkFaultNames.begin(), kWorkFaultNames.end());
  const std::size_t position = TRY(ParseChoice(fault, names));
  if (position >= kFaultNames.size()) {
    if (call != "all") return BadInput(Quoted(fault) + " cannot be limited to one function");
    return AddWorkFault(gpu, fault, options);
  }
  TRY(AllowOnlyOptions(fault, options, {}));
  const auto chosen = static_cast<SimFault>(position);
  gpu.faulty_calls = TRY(ParseCalls(call));
  gpu.fault = chosen;
  return {};
}

Result<> SetLatency(SimState& state, std::string_view duration, std::string_view call) {
  const auto latency = TRY(ParseDuration(duration));
  const CallSet calls = TRY(ParseCalls(call));
  for (std::size_t i = 0; i < calls.size(); ++i) {
    if (calls[i]) state.latency_ns[i] = latency.count();
  }
  return {};
}

Result<> SetDriver(SimState& state, std::string_view driver) {
  const auto next = static_cast<SimDriverState>(TRY(ParseChoice(driver, kDriverStateNames)));
  if (state.driver == SimDriverState::kNotLoaded && next == SimDriverState::kOk) {
    for (SimGpu& gpu : state.Gpus()) gpu.Reset(state.Now());
  }
  state.driver = next;
  return {};
}

Result<> SetOrder(SimState& state, std::string_view order) {
  std::vector<std::int64_t> wanted;
  for (const std::string_view number : Split(order, ','))
    wanted.push_back(ParseInteger(number).value_or(-1));
  std::vector<std::int64_t> all(state.gpu_count);
  std::iota(all.begin(), all.end(), 0);
  if (!std::ranges::is_permutation(wanted, all)) {
    return BadInput(
        fmt::format("{} does not list each of the {} GPUs once", Quoted(order), all.size()));
  }
  for (std::size_t i = 0; i < wanted.size(); ++i)
    state.order[i] = static_cast<std::uint8_t>(wanted[i]);
  return {};
}

Result<> ResizeProcess(SimGpu& gpu, std::uint32_t pid, std::string_view memory) {
  auto* process =
      std::ranges::find_if(gpu.processes, [&](const SimProcess& p) { return p.pid == pid; });
  if (process == gpu.processes.end())
    return BadInput(fmt::format("PID {} is not on that GPU", pid));
  process->memory = static_cast<std::uint64_t>(TRY(ParseQuantity(memory)).value);
  return {};
}

Result<> ResetAsNvidiaSmi(const std::string& directory, SimState& state, std::string_view id) {
  for (SimGpu& gpu : state.Gpus()) {
    if (id != gpu.uuid.View() && id != PciAddress(gpu)) continue;
    RemoveEndedProcesses(directory, state, gpu);
    const bool busy =
        std::ranges::any_of(gpu.ProcessSlots(), [](const SimProcess& p) { return p.pid != 0; });
    if (busy || OthersHoldNvml(directory)) return Fail("the GPU is in use by another client");
    if (!IsStarted(gpu)) break;
    gpu.Reset(state.Now());
    gpu.fault = SimFault::kNone;
    return {};
  }
  return Fail("no such GPU was found");
}

NewProcess WithDefaults(SimState& state, NewProcess process) {
  if (process.pid) return process;
  process.pid = kFirstMadeUpPid + state.next_pid++;
  if (process.name.empty()) process.name = "python";
  return process;
}

Result<> AddProcess(SimGpu& gpu, const NewProcess& wanted) {
  auto* process =
      std::ranges::find_if(gpu.processes, [](const SimProcess& p) { return p.pid == 0; });
  if (process == gpu.processes.end())
    return BadInput(fmt::format("a simulated GPU can have at most {} processes", kMaxProcesses));
  if (wanted.mig_slot && (*wanted.mig_slot >= kMigSlots || !gpu.mig[*wanted.mig_slot].exists)) {
    return BadInput(fmt::format("there is no MIG instance in slot {}", *wanted.mig_slot));
  }
  if (wanted.partition >= PartitionCount(gpu))
    return BadInput(fmt::format("there is no partition {}", wanted.partition));
  if (wanted.memory == "not_available" && gpu.driver != KernelDriver::kNvidia)
    return BadInput("a process's memory can be not_available only on an NVIDIA GPU");
  double share = 1;
  for (const SimProcess& other : gpu.ProcessSlots()) share -= other.pid == 0 ? 0 : other.share;
  process->share = std::max(share, 0.0);
  process->partition = wanted.partition;
  process->contexts = {};
  for (const std::string_view context : Split(wanted.contexts, ',')) {
    process->contexts[TRY(ParseChoice(context, kContextNames))] = true;
  }
  process->memory = wanted.memory == "not_available"
                        ? nvml::kNotAvailable
                        : static_cast<std::uint64_t>(TRY(ParseQuantity(wanted.memory)).value);
  process->period = Seconds(TRY(ParseDuration(wanted.period)));
  process->mig_slot = wanted.mig_slot ? static_cast<int>(*wanted.mig_slot) : -1;
  process->name.Set(wanted.name);
  process->holds_lock = false;
  process->pid = *wanted.pid;
  gpu.process_slots_used = std::max<std::uint32_t>(
      gpu.process_slots_used, static_cast<std::uint32_t>(process - gpu.processes.begin() + 1));
  return {};
}

Result<> RemoveProcesses(std::span<SimGpu* const> gpus, std::optional<std::uint32_t> pid) {
  bool found = !pid;
  for (SimGpu* gpu : gpus) {
    for (SimProcess& process : std::span(gpu->processes).first(gpu->process_slots_used)) {
      if (pid && process.pid != *pid) continue;
      process.pid = 0;
      found = true;
    }
  }
  return found ? Result<>() : BadInput(fmt::format("no simulated process has PID {}", *pid));
}

Result<const SimMigInstance*> AddMigInstance(SimGpu& gpu, const NewMigInstance& wanted) {
  if (gpu.driver != KernelDriver::kNvidia)
    return BadInput("only NVIDIA's GPUs have MIG", "for AMD's, set the value partitions");
  const std::uint64_t memory = TRY(MemoryOfProfile(wanted.profile));
  const auto* first_free = std::ranges::find_if(gpu.mig, [](auto& mig) { return !mig.IsTaken(); });
  const std::size_t slot = wanted.slot.value_or(first_free - gpu.mig.begin());
  if (slot >= kMigSlots) return BadInput(fmt::format("a GPU has {} MIG slots", kMigSlots));
  if (gpu.mig[slot].exists) return BadInput("that MIG slot is not free");

  SimMigInstance& instance = gpu.mig[slot];
  unsigned unused = 1;
  for (const SimMigInstance& other : gpu.mig) {
    if (other.exists) unused = std::max(unused, other.gpu_instance + 1);
  }
  instance.gpu_instance = wanted.gpu_instance.value_or(unused);
  instance.compute_instance =
      static_cast<unsigned>(std::ranges::count_if(gpu.mig, [&](auto& other) {
        return other.exists && other.gpu_instance == instance.gpu_instance;
      }));
  instance.memory = memory;
  instance.profile.Set(wanted.profile);
  instance.uuid.Set(gpu.NextMigUuid());
  instance.exists = true;
  gpu["partitioning_enabled"] = {nvml::Return::kSuccess, 1, 1};
  return &instance;
}

Result<> RemoveMigInstance(SimGpu& gpu, unsigned slot) {
  if (slot >= kMigSlots || !gpu.mig[slot].exists.exchange(false)) {
    return BadInput(fmt::format("there is no MIG instance in slot {}", slot));
  }
  for (SimProcess& process : gpu.processes) {
    if (process.mig_slot == static_cast<int>(slot)) process.pid = 0;
  }
  return {};
}

}  // namespace gpuward::sim
