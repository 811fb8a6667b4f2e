#include "sim/nvidia/entry.h"

#include <unistd.h>

#include <cstdlib>
#include <mutex>
#include <thread>

#include "sim/faults.h"

namespace gpuward::sim {
namespace {

/// A handle is the address of one of these bytes: a row for each GPU, and itself in column 0.
std::array<char, kMaxGpus*(kMigSlots + 1)> handles;

std::mutex initialising;
std::atomic<int> initialisations = 0;
std::array<Gpu*, kMaxGpus> listed;
std::atomic<std::size_t> listed_count = 0;
std::atomic<int> lock_holders = 0;
int handle = -1;

Return Enter(Call call) {
  State* state = OwnState();
  if (!state) return Return::kDriverNotLoaded;
  const auto position = static_cast<std::size_t>(call);
  ++state->calls[position];
  std::this_thread::sleep_for(std::chrono::nanoseconds(state->latency_ns[position]));
  HangWhile([&] { return state->driver == DriverState::kHang || lock_holders > 0; });
  if (state->driver == DriverState::kCrash) Crash();
  const bool loaded =
      state->driver != DriverState::kNotLoaded && state->driver != DriverState::kAbsent;
  return loaded ? Return::kSuccess : Return::kDriverNotLoaded;
}

Return Suffer(Gpu& gpu, Call call) {
  ++gpu.calls[static_cast<std::size_t>(call)];
  const Fault fault = gpu.fault;
  if (!gpu.faulty_calls[static_cast<std::size_t>(call)]) return Return::kSuccess;
  switch (fault) {
    case Fault::kNone:
      break;
    case Fault::kHang:
    case Fault::kHangForever:
    case Fault::kCrash:
      HangOrCrash(gpu, fault);
      break;
    case Fault::kHangLocked:
      ++lock_holders;
      HangOrCrash(gpu, fault);
      --lock_holders;
      break;
    case Fault::kLost:
    case Fault::kVanish:
      return Return::kGpuIsLost;
    case Fault::kError:
      return Return::kUnknown;
    case Fault::kDenied:
      return Return::kNoPermission;
    case Fault::kNeedsReset:
      return call >= Call::kDeviceGetComputeMode ? Return::kResetRequired : Return::kSuccess;
  }
  return Return::kSuccess;
}

Return Initialise(Call call) {
  if (const Return status = Enter(call); status != Return::kSuccess) return status;
  State& state = *OwnState();
  // Only new processes meet the upgraded library. Those that run still have the old one mapped.
  if (state.driver == DriverState::kMismatch) return Return::kVersionMismatch;
  const std::scoped_lock lock(initialising);
  if (initialisations == 0) {
    handle = HoldNvml(OwnDirectory());
    listed_count = 0;
    for (const std::uint8_t position : std::span(state.order).first(state.gpu_count)) {
      Gpu& gpu = state.gpus[position];
      if (gpu.driver == KernelDriver::kNvidia && gpu.fault != Fault::kVanish)
        listed[listed_count++] = &gpu;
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

Return OnDriver(Call call, const std::function<Return(State&)>& body) {
  if (const Return status = Enter(call); status != Return::kSuccess) return status;
  return initialisations > 0 ? body(*OwnState()) : Return::kUninitialized;
}

Return OnDevice(Call call, nvml::Device device, const std::function<Return(const Target&)>& body) {
  if (const Return status = Enter(call); status != Return::kSuccess) return status;
  if (initialisations == 0) return Return::kUninitialized;
  State& state = *OwnState();
  Gpu* gpu = GpuOf(state, device);
  if (!gpu) return Return::kInvalidArgument;
  if (const Return status = Suffer(*gpu, call); status != Return::kSuccess) return status;
  const int slot = static_cast<int>(PositionOf(device) % (kMigSlots + 1)) - 1;
  if (slot >= 0 && !gpu->mig[slot].exists) return Return::kNotFound;
  return body({state, *gpu, slot, state.Now()});
}

Return OnGpu(Call call, nvml::Device device, const std::function<Return(const Target&)>& body) {
  return OnDevice(call, device, [&](const Target& t) {
    return t.mig_slot < 0 ? body(t) : Return::kNotSupported;
  });
}

nvml::Device HandleOf(const State& state, const Gpu& gpu, int mig_slot) {
  return reinterpret_cast<nvml::Device>(
      &handles[(&gpu - state.gpus.data()) * (kMigSlots + 1) + mig_slot + 1]);
}

Gpu* GpuOf(State& state, nvml::Device device) {
  const std::size_t position = PositionOf(device) / (kMigSlots + 1);
  return position < state.gpu_count ? &state.gpus[position] : nullptr;
}

std::span<Gpu* const> Listed() { return std::span(listed).first(listed_count); }

Return CopyText(std::string_view text, char* buffer, unsigned size) {
  if (text.size() >= size) return Return::kInsufficientSize;
  buffer[text.copy(buffer, size)] = '\0';
  return Return::kSuccess;
}

bool IsPrivileged() { return geteuid() == 0; }

int DriverBranch(const State& state) {
  return static_cast<int>(std::strtol(state.driver_version.bytes.data(), nullptr, 10));
}

}  // namespace gpuward::sim

namespace gpuward::nvml {

using namespace sim;

namespace {

// Attaching is the first call that touches a GPU, so its faults strike here too.
Return Attach(Call call, Device* out, const std::function<Device(const State&)>& find,
              Return if_none) {
  return OnDriver(call, [&](State& state) {
    Device device = find(state);
    if (!device) return if_none;
    const Return status = Suffer(*GpuOf(state, device), call);
    if (status == Return::kSuccess) *out = device;
    return status;
  });
}

}  // namespace

Return nvmlInit() { return Initialise(Call::kInit); }
Return nvmlInit_v2() { return Initialise(Call::kInit_v2); }
Return nvmlInitWithFlags(unsigned) { return Initialise(Call::kInitWithFlags); }

Return nvmlShutdown() {
  return OnDriver(Call::kShutdown, [](State&) {
    if (--initialisations == 0) close(handle);
    return Return::kSuccess;
  });
}

Return nvmlDeviceGetCount_v2(unsigned* count) {
  return OnDriver(Call::kDeviceGetCount_v2, [&](State&) {
    *count = static_cast<unsigned>(Listed().size());
    return Return::kSuccess;
  });
}

Return nvmlDeviceGetHandleByIndex_v2(unsigned index, Device* out) {
  const auto find = [&](const State& state) {
    return index < Listed().size() ? HandleOf(state, *Listed()[index]) : nullptr;
  };
  return Attach(Call::kDeviceGetHandleByIndex_v2, out, find, Return::kInvalidArgument);
}

Return nvmlDeviceGetHandleByUUID(const char* uuid, Device* out) {
  const auto find = [&](const State& state) -> Device {
    for (const Gpu* gpu : Listed()) {
      if (gpu->uuid.View() == uuid) return HandleOf(state, *gpu);
      for (int slot = 0; const MigInstance& mig : gpu->mig) {
        if (mig.exists && mig.uuid.View() == uuid) return HandleOf(state, *gpu, slot);
        ++slot;
      }
    }
    return nullptr;
  };
  return Attach(Call::kDeviceGetHandleByUUID, out, find, Return::kNotFound);
}

Return nvmlDeviceGetHandleByPciBusId_v2(const char* address, Device* out) {
  const auto find = [&](const State& state) -> Device {
    std::array<unsigned, 3> wanted{};
    if (std::sscanf(address, "%x:%x:%x", wanted.data(), &wanted[1], &wanted[2]) != 3)
      return nullptr;
    for (const Gpu* gpu : Listed()) {
      if (wanted == std::array{gpu->pci_domain, gpu->pci_bus, gpu->pci_device})
        return HandleOf(state, *gpu);
    }
    return nullptr;
  };
  return Attach(Call::kDeviceGetHandleByPciBusId_v2, out, find, Return::kNotFound);
}

const char* nvmlErrorString(Return status) {
  if (status == Return::kSuccess) return "Success";
  return status == Return::kNotSupported ? "Not Supported" : "Simulated Failure";
}

const char* gpuwardSimulatedScenario() {
  return OwnState() ? OwnState()->scenario.bytes.data() : "nothing";
}

}  // namespace gpuward::nvml
