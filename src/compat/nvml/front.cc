#include "compat/nvml/front.h"

#include <link.h>

#include <atomic>
#include <cstdint>
#include <cstring>
#include <ctime>

namespace gpuward::compat {
namespace {

// The client is never closed, because another thread may still be in a call during nvmlShutdown.
constinit std::atomic<gpuward_client*> client = nullptr;
constinit std::atomic<int> init_count = 0;
constinit std::atomic<bool> flat = false;
constinit std::atomic<bool> nvidia_only = false;

/// Returns whether this process has loaded AMD's or Intel's compute runtime. Such a program uses
/// NVML to detect CUDA, so it must see only NVIDIA's GPUs: vLLM does not start if it detects two
/// platforms.
bool HasOtherVendorsRuntime() {
  const auto is_runtime = [](dl_phdr_info* library, std::size_t, void*) {
    const std::string_view path = library->dlpi_name;
    return path.contains("libamdhip64") || path.contains("libsycl") ? 1 : 0;
  };
  return dl_iterate_phdr(is_runtime, nullptr) != 0;
}

double SecondsOn(clockid_t clock) {
  timespec now{};
  clock_gettime(clock, &now);
  return static_cast<double>(now.tv_sec) + static_cast<double>(now.tv_nsec) * 1e-9;
}

Return Initialise() {
  nvidia_only = HasOtherVendorsRuntime();
  if (!client.load()) {
    flat = IsFlatListingRequested();
    gpuward_client* none = nullptr;
    gpuward_client* opened = gpuward_open(nullptr, GPUWARD_WITH_PROCESSES);
    if (!client.compare_exchange_strong(none, opened)) gpuward_close(opened);
  }
  ++init_count;
  const Return status = SnapshotForCall().SnapshotStatus();
  if (status != Return::kSuccess) --init_count;
  return status;
}

}  // namespace

gpuward_client* SnapshotForCall::SharedClient() { return init_count > 0 ? client.load() : nullptr; }

bool SnapshotForCall::IsFlat() { return flat; }

DeviceListing::VendorFilter SnapshotForCall::VendorsShown() {
  return nvidia_only ? DeviceListing::VendorFilter::kNvidia : DeviceListing::VendorFilter::kAll;
}

Return SnapshotForCall::SnapshotStatus() const {
  switch (snapshot->status) {
    case GPUWARD_OK:
    case GPUWARD_STALE:  // Each reading reports its own staleness.
    case GPUWARD_DISABLED:
      return Return::kSuccess;
    case GPUWARD_STARTING:
      return snapshot.Gpus().empty() ? Return::kDriverNotLoaded : Return::kSuccess;
    default:
      return ReturnFor(snapshot->status);
  }
}

const gpuward_device* SnapshotForCall::FindDevice(nvml::Device handle) const {
  for (const ListingEntry& entry : listing.Entries()) {
    if (HandleOf(*entry.device) == handle) return entry.device;
  }
  for (const ListingEntry& entry : listing.Entries()) {
    for (const gpuward_device* instance : PartitionsOf(entry.device)) {
      if (instance->reachable != 0 && HandleOf(*instance) == handle) return instance;
    }
  }
  return nullptr;
}

nvml::Device HandleOf(const gpuward_device& device) {
  std::uint64_t digest = 0xcbf29ce484222325;  // FNV-1a.
  for (const char c : std::string_view(device.uuid))
    digest = (digest ^ static_cast<unsigned char>(c)) * 0x100000001b3;
  // The handle is never dereferenced, but language bindings may expect it to look like an address.
  // NOLINTNEXTLINE(performance-no-int-to-ptr)
  return reinterpret_cast<nvml::Device>(digest >> 21 << 4 | 8);
}

Return ReturnFor(gpuward_status status) {
  switch (status) {
    case GPUWARD_OK:
      return Return::kSuccess;
    case GPUWARD_NO_AGENT:
      return Return::kDriverNotLoaded;
    case GPUWARD_TOO_NEW:
      return Return::kVersionMismatch;
    case GPUWARD_NOT_PERMITTED:
      return Return::kNoPermission;
    case GPUWARD_NOT_SUPPORTED:
    case GPUWARD_DISABLED:
    case GPUWARD_SUSPENDED:
      return Return::kNotSupported;
    default:
      return Return::kUnknown;
  }
}

Return CopyText(const char* text, char* buffer, unsigned size) {
  if (!buffer) return Return::kInvalidArgument;
  if (*text == '\0') return Return::kNotSupported;
  if (std::strlen(text) >= size) return Return::kInsufficientSize;
  std::memcpy(buffer, text, std::strlen(text) + 1);
  return Return::kSuccess;
}

Return WriteOldPciInfo(Return status, const nvml::PciInfo& pci, nvml::PciInfo* out) {
  if (!out) return Return::kInvalidArgument;
  if (status == Return::kSuccess) std::memcpy(out, &pci, offsetof(nvml::PciInfo, bus_id));
  return status;
}

Return GetText(nvml::Device handle, const char* key, char* text, unsigned size) {
  return WithDevice(
      handle, [&](const gpuward_device& d) { return CopyText(gpuward_text(&d, key), text, size); });
}

// The time is rounded to 10 ms so that it is stable from call to call, because the two clocks are
// not read at the same instant.
nvml::Uint64 ReadTimeOf(const gpuward_device& device) {
  const double boot = SecondsOn(CLOCK_REALTIME) - SecondsOn(CLOCK_BOOTTIME);
  nvml::Uint64 hundredths = 0;
  if (device.read_at > 0) WriteReading({GPUWARD_OK, boot + device.read_at, 0}, &hundredths, 100);
  return hundredths * 10'000;
}

}  // namespace gpuward::compat

namespace gpuward::nvml {

void gpuwardFront() {}

Return nvmlInit() { return compat::Initialise(); }
Return nvmlInit_v2() { return compat::Initialise(); }
Return nvmlInitWithFlags(unsigned) { return compat::Initialise(); }

Return nvmlShutdown() {
  int count = compat::init_count;
  while (count > 0 && !compat::init_count.compare_exchange_weak(count, count - 1)) {
  }
  return Return::kSuccess;  // nvml.h promises success even for an unmatched call.
}

const char* nvmlErrorString(Return status) {
  switch (status) {
    case Return::kSuccess:
      return "Success";
    case Return::kUninitialized:
      return "Uninitialized";
    case Return::kInvalidArgument:
      return "Invalid Argument";
    case Return::kNotSupported:
      return "Not Supported";
    case Return::kNoPermission:
      return "Insufficient Permissions";
    case Return::kNotFound:
      return "Not Found";
    case Return::kInsufficientSize:
      return "Insufficient Size";
    case Return::kDriverNotLoaded:
      return "gpuward's agent is not running";
    case Return::kGpuIsLost:
      return "GPU is lost";
    case Return::kVersionMismatch:
      return "gpuward's agent is too new for this front";
    case Return::kCorruptedInforom:
      return "Corrupted infoROM";
    case Return::kInsufficientResources:
      return "Insufficient Resources";
    case Return::kNotReady:
      return "Not Ready";
    case Return::kArgumentVersionMismatch:
      return "Argument version mismatch";
    default:
      return "Unknown Error";
  }
}

}  // namespace gpuward::nvml
