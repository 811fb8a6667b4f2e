#include "sim/nvidia/entry.h"

#include <unistd.h>

#include <mutex>

#include "sim/contexts.h"
#include "sim/faults.h"

namespace gpuward::sim {
namespace {

/// A handle is the address of one of these bytes. Each GPU has a row, in which column 0 is the GPU
/// and the other columns are its MIG slots.
std::array<char, kMaxGpus*(kMigSlots + 1)> handles;

std::mutex initialising;
std::atomic<int> initialisations = 0;
std::array<SimGpu*, kMaxGpus> listed;
std::atomic<std::size_t> listed_count = 0;
std::atomic<int> lock_holders = 0;
int handle = -1;

Return EnterDriver(NvmlCall call) {
  SimState* state = OwnState();
  if (!state) return Return::kDriverNotLoaded;
  BeginCall(*state, static_cast<std::size_t>(call));
  HangWhile([&] { return state->driver == SimDriverState::kHang || lock_holders > 0; });
  if (state->driver == SimDriverState::kCrash) Crash();
  const bool loaded =
      state->driver != SimDriverState::kNotLoaded && state->driver != SimDriverState::kAbsent;
  return loaded ? Return::kSuccess : Return::kDriverNotLoaded;
}

Return ApplyFault(SimGpu& gpu, NvmlCall call) {
  ++gpu.calls[static_cast<std::size_t>(call)];
  const SimFault fault = gpu.fault;
  if (!gpu.faulty_calls[static_cast<std::size_t>(call)]) return Return::kSuccess;
  switch (fault) {
    case SimFault::kNone:
      break;
    case SimFault::kHang:
    case SimFault::kHangForever:
    case SimFault::kCrash:
      HangOrCrash(gpu, fault);
      break;
    case SimFault::kHangLocked:
      ++lock_holders;
      HangOrCrash(gpu, fault);
      --lock_holders;
      break;
    case SimFault::kLost:
    case SimFault::kVanish:
      return Return::kGpuIsLost;
    case SimFault::kFailedStart:
    case SimFault::kVfio:
    case SimFault::kError:
      return Return::kUnknown;
    case SimFault::kDenied:
      return Return::kNoPermission;
    case SimFault::kNeedsReset:
      return call >= NvmlCall::kDeviceGetComputeMode ? Return::kResetRequired : Return::kSuccess;
  }
  return Return::kSuccess;
}

/// A failed start that is limited to some calls leaves the GPU in the count, as some drivers do.
bool IsCounted(const SimGpu& gpu) {
  const SimFault fault = gpu.fault;
  if (fault == SimFault::kFailedStart)
    return !gpu.faulty_calls[static_cast<std::size_t>(NvmlCall::kDeviceGetCount_v2)];
  return fault != SimFault::kVanish && fault != SimFault::kVfio;
}

Return Initialise(NvmlCall call) {
  if (const Return status = EnterDriver(call); status != Return::kSuccess) return status;
  SimState& state = *OwnState();
  // Only new processes load the upgraded library. Running processes still have the old library
  // mapped.
  if (state.driver == SimDriverState::kMismatch) return Return::kVersionMismatch;
  const std::scoped_lock lock(initialising);
  if (initialisations == 0) {
    handle = HoldNvml(OwnDirectory());
    listed_count = 0;
    for (const std::uint8_t position : std::span(state.order).first(state.gpu_count)) {
      SimGpu& gpu = state.gpus[position];
      if (gpu.driver == KernelDriver::kNvidia && IsCounted(gpu)) listed[listed_count++] = &gpu;
    }
  }
  ++initialisations;
  return Return::kSuccess;
}

std::size_t PositionOf(nvml::Device device) {
  return reinterpret_cast<std::uintptr_t>(device) -
         reinterpret_cast<std::uintptr_t>(handles.data());
}

}  // namespace

Return OnDriver(NvmlCall call, const std::function<Return(SimState&)>& body) {
  if (const Return status = EnterDriver(call); status != Return::kSuccess) return status;
  return initialisations > 0 ? body(*OwnState()) : Return::kUninitialized;
}

Return OnDevice(NvmlCall call, nvml::Device device,
                const std::function<Return(const CallTarget&)>& body) {
  if (const Return status = EnterDriver(call); status != Return::kSuccess) return status;
  if (initialisations == 0) return Return::kUninitialized;
  SimState& state = *OwnState();
  SimGpu* gpu = GpuOf(state, device);
  if (!gpu) return Return::kInvalidArgument;
  if (const Return status = ApplyFault(*gpu, call); status != Return::kSuccess) return status;
  const int slot = static_cast<int>(PositionOf(device) % (kMigSlots + 1)) - 1;
  if (slot >= 0 && !gpu->mig[slot].exists) return Return::kNotFound;
  RemoveEndedProcesses(OwnDirectory(), state, *gpu);
  return body({state, *gpu, slot, state.Now()});
}

Return OnGpu(NvmlCall call, nvml::Device device,
             const std::function<Return(const CallTarget&)>& body) {
  return OnDevice(call, device, [&](const CallTarget& t) {
    return t.mig_slot < 0 ? body(t) : Return::kNotSupported;
  });
}

nvml::Device HandleOf(const SimState& state, const SimGpu& gpu, int mig_slot) {
  return reinterpret_cast<nvml::Device>(
      &handles[(&gpu - state.gpus.data()) * (kMigSlots + 1) + mig_slot + 1]);
}

SimGpu* GpuOf(SimState& state, nvml::Device device) {
  const std::size_t position = PositionOf(device) / (kMigSlots + 1);
  return position < state.gpu_count ? &state.gpus[position] : nullptr;
}

std::span<SimGpu* const> ListedGpus() { return std::span(listed).first(listed_count); }

Return CopyText(std::string_view text, char* buffer, unsigned size) {
  if (text.size() >= size) return Return::kInsufficientSize;
  buffer[text.copy(buffer, size)] = '\0';
  return Return::kSuccess;
}

Return ReturnText(NvmlCall call, nvml::Device device,
                  const std::function<std::string(const CallTarget&)>& text, char* buffer,
                  unsigned size) {
  return OnGpu(call, device, [&](const CallTarget& t) {
    const std::string found = text(t);
    return found.empty() ? Return::kNotSupported : CopyText(found, buffer, size);
  });
}

bool IsPrivileged() { return geteuid() == 0; }

}  // namespace gpuward::sim

namespace gpuward::nvml {

using namespace sim;

namespace {

// Attaching is the first call that accesses a GPU, so the GPU's injected fault applies here too.
Return Attach(NvmlCall call, Device* out, const std::function<Device(const SimState&)>& find,
              Return if_none) {
  return OnDriver(call, [&](SimState& state) {
    Device device = find(state);
    if (!device) return if_none;
    const Return status = ApplyFault(*GpuOf(state, device), call);
    if (status == Return::kSuccess) *out = device;
    return status;
  });
}

}  // namespace

Return nvmlInit() { return Initialise(NvmlCall::kInit); }
Return nvmlInit_v2() { return Initialise(NvmlCall::kInit_v2); }
Return nvmlInitWithFlags(unsigned) { return Initialise(NvmlCall::kInitWithFlags); }

Return nvmlShutdown() {
  return OnDriver(NvmlCall::kShutdown, [](SimState&) {
    if (--initialisations == 0) close(handle);
    return Return::kSuccess;
  });
}

Return nvmlDeviceGetCount_v2(unsigned* count) {
  return OnDriver(NvmlCall::kDeviceGetCount_v2, [&](SimState&) {
    *count = static_cast<unsigned>(ListedGpus().size());
    return Return::kSuccess;
  });
}

Return nvmlDeviceGetHandleByIndex_v2(unsigned index, Device* out) {
  const auto find = [&](const SimState& state) {
    return index < ListedGpus().size() ? HandleOf(state, *ListedGpus()[index]) : nullptr;
  };
  return Attach(NvmlCall::kDeviceGetHandleByIndex_v2, out, find, Return::kInvalidArgument);
}

Return nvmlDeviceGetHandleByUUID(const char* uuid, Device* out) {
  const auto find = [&](const SimState& state) -> Device {
    for (const SimGpu* gpu : ListedGpus()) {
      if (gpu->uuid.View() == uuid) return HandleOf(state, *gpu);
      for (int slot = 0; const SimMigInstance& mig : gpu->mig) {
        if (mig.exists && mig.uuid.View() == uuid) return HandleOf(state, *gpu, slot);
        ++slot;
      }
    }
    return nullptr;
  };
  return Attach(NvmlCall::kDeviceGetHandleByUUID, out, find, Return::kNotFound);
}

Return nvmlDeviceGetHandleByPciBusId_v2(const char* address, Device* out) {
  const auto find = [&](const SimState& state) -> Device {
    std::array<unsigned, 3> wanted{};
    if (std::sscanf(address, "%x:%x:%x", wanted.data(), &wanted[1], &wanted[2]) != 3)
      return nullptr;
    for (const SimGpu* gpu : ListedGpus()) {
      if (wanted == std::array{gpu->pci_domain, gpu->pci_bus, gpu->pci_device})
        return HandleOf(state, *gpu);
    }
    return nullptr;
  };
  return Attach(NvmlCall::kDeviceGetHandleByPciBusId_v2, out, find, Return::kNotFound);
}

const char* nvmlErrorString(Return status) {
  if (status == Return::kSuccess) return "Success";
  return status == Return::kNotSupported ? "Not Supported" : "Simulated Failure";
}

const char* gpuwardSimulatedScenario() {
  return OwnState() ? OwnState()->scenario.bytes.data() : "nothing";
}

}  // namespace gpuward::nvml
