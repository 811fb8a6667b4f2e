#include "probe/nvidia/library.h"

#include <dlfcn.h>

#include <cstring>

#include <fmt/core.h>

#include "model/selector.h"

namespace gpuward::probe::nvidia {
namespace {

std::string_view MeaningOf(Return status) {
  switch (status) {
    case Return::kNoPermission:
      return "permission denied";
    case Return::kInsufficientPower:
      return "a power cable is not connected";
    case Return::kDriverNotLoaded:
      return "the kernel driver is not loaded";
    case Return::kTimeout:
      return "the driver timed out";
    case Return::kFunctionNotFound:
      return "the library lacks a function that every NVML has";
    case Return::kGpuIsLost:
    case Return::kGpuNotFound:
      return "the GPU has fallen off the bus";
    case Return::kResetRequired:
      return "the GPU needs a reset";
    case Return::kOperatingSystem:
      return "the operating system blocks access to the GPU";
    case Return::kVersionMismatch:
      return "the library and the kernel driver are of different versions";
    case Return::kInvalidArgument:
      return "the driver rejects the value";
    case Return::kInUse:
      return "it is in use";
    case Return::kInsufficientResources:
      return "the GPU has no room for it";
    default:
      return "the driver reports a failure";
  }
}

template <typename Pointer>
void Resolve(void* library, const char* symbol, Pointer& address) {
  address = reinterpret_cast<Pointer>(dlsym(library, symbol));
}

}  // namespace

CallStats& CallStats::OfThisThread() {
  thread_local CallStats stats;
  return stats;
}

void CallStats::Count(Return status) {
  switch (status) {
    case Return::kSuccess:
      ++answered;
      break;
    case Return::kResetRequired:
      needs_reset = true;
      break;
    case Return::kGpuIsLost:
    case Return::kGpuNotFound:
      lost = true;
      break;
    case Return::kInvalidArgument:
    case Return::kNoPermission:
    case Return::kNotReady:
      ++refused;
      if (failed == 0) last_failure = status;
      break;
    case Return::kUninitialized:
    case Return::kDriverNotLoaded:
    case Return::kTimeout:
    case Return::kOperatingSystem:
    case Return::kVersionMismatch:
    case Return::kUnknown:
      ++failed;
      last_failure = status;
      break;
    default:
      break;
  }
}

std::optional<GpuFault> CallStats::DetectFault() const {
  if (lost) return FaultFor(Return::kGpuIsLost);
  if (failed > answered || (answered == 0 && refused > 0)) return FaultFor(last_failure);
  return std::nullopt;
}

Result<NvmlLibrary> NvmlLibrary::Load(const std::string& path) {
  void* handle = dlopen(path.c_str(), RTLD_NOW | RTLD_LOCAL);
  if (!handle) return Fail(dlerror());
  if (dlsym(handle, kFrontSymbol))
    return Fail(path + " is gpuward's own front: start the agent outside `gpuward compat`");
  NvmlLibrary library;
#define GPUWARD_RESOLVE(name, parameters) Resolve(handle, "nvml" #name, library.name.address);
  GPUWARD_NVML_FUNCTIONS(GPUWARD_RESOLVE)
#undef GPUWARD_RESOLVE

  const char* (*scenario)() = nullptr;
  Resolve(handle, kScenarioSymbol, scenario);
  if (scenario) library.simulation = scenario();
  return library;
}

std::string Describe(Return status) {
  return fmt::format("{} (NVML error {})", MeaningOf(status), static_cast<unsigned>(status));
}

GpuFault FaultFor(Return status) {
  FaultKind kind = FaultKind::kError;
  if (status == Return::kGpuIsLost || status == Return::kGpuNotFound) kind = FaultKind::kLost;
  if (status == Return::kNoPermission) kind = FaultKind::kDenied;
  return {kind, Describe(status)};
}

Result<> ToResult(Return status) {
  if (status == Return::kSuccess) return {};
  if (status == Return::kNoPermission)
    return Fail(ErrorCode::kNotPermitted, Describe(status), "run the agent as root");
  if (status != Return::kInvalidArgument && MissingFor(status) == Missing::kNotSupported)
    return Fail(ErrorCode::kNotSupported, "");
  return Fail(ErrorCode::kFailed, Describe(status));
}

Missing MissingFor(Return status) {
  switch (status) {
    case Return::kNotSupported:
    case Return::kFunctionNotFound:
    case Return::kDeprecated:
    case Return::kVgpuEccNotSupported:
    // An older driver returns these two codes for a field, link or struct that it does not know.
    case Return::kInvalidArgument:
    case Return::kArgumentVersionMismatch:
      return Missing::kNotSupported;
    case Return::kNoPermission:
      return Missing::kNotPermitted;
    default:
      return Missing::kError;
  }
}

std::string AddressOf(const PciInfo& pci) {
  const std::string_view written(pci.bus_id.data(), strnlen(pci.bus_id.data(), pci.bus_id.size()));
  // Only the text has the function number. A switch that is hidden from a VM has all bits set, both
  // in the text and in the numbers.
  return CanonicalPciAddress(written)
      .or_else([&] {
        return CanonicalPciAddress(
            fmt::format("{:x}:{:x}:{:x}.0", pci.domain, pci.bus, pci.device));
      })
      .value_or("");
}

}  // namespace gpuward::probe::nvidia
