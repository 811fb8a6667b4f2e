#include "probe/nvidia/driver.h"

#include <algorithm>

#include "model/selector.h"
#include "probe/nvidia/device.h"
#include "probe/nvidia/library.h"

namespace gpuward::probe::nvidia {
namespace {

DriverState StateFor(Return status) {
  switch (status) {
    case Return::kDriverNotLoaded:
      return DriverState::kNotLoaded;
    case Return::kVersionMismatch:
      return DriverState::kMismatch;
    case Return::kNoPermission:
    case Return::kOperatingSystem:
      return DriverState::kNotPermitted;
    default:
      return DriverState::kError;
  }
}

class NvidiaDriver final : public VendorDriver {
 public:
  NvidiaDriver(std::string path, std::string sysroot)
      : path_(std::move(path)), sysroot_(std::move(sysroot)) {}
  ~NvidiaDriver() override {
    if (initialised_) nvml_.Shutdown();
  }

  GpuList ListGpus() override {
    if (!initialised_) Initialise();
    if (!initialised_) return {status_};
    const NvmlResult<unsigned> count = nvml_.DeviceGetCount_v2.Get();
    if (!count) NoteFailure(count.error());
    return {status_, static_cast<int>(std::min<unsigned>(count.value_or(0), kMaxGpuIndex + 1))};
  }

  std::expected<std::unique_ptr<VendorDevice>, GpuFault> Open(int ordinal) override {
    return OpenDevice(nvml_, ordinal, sysroot_);
  }

  PcieDistance DistanceBetween(int ordinal, int peer) override {
    CallStats::OfThisThread() = {};
    const auto a = nvml_.DeviceGetHandleByIndex_v2.Get(static_cast<unsigned>(ordinal));
    const auto b = nvml_.DeviceGetHandleByIndex_v2.Get(static_cast<unsigned>(peer));
    if (!a || !b) return PcieDistance::kUnknown;
    const auto level = nvml_.DeviceGetTopologyCommonAncestor.Get(*a, *b);
    if (level == TopologyLevel::kInternal) return PcieDistance::kBoard;
    if (level == TopologyLevel::kSingle) return PcieDistance::kSwitch;
    if (level == TopologyLevel::kMultiple) return PcieDistance::kSwitches;
    if (level == TopologyLevel::kHostBridge) return PcieDistance::kHostBridge;
    if (level == TopologyLevel::kNode) return PcieDistance::kNumaNode;
    if (level == TopologyLevel::kSystem) return PcieDistance::kSystem;
    return PcieDistance::kUnknown;
  }

 private:
  void Initialise() {
    auto loaded = NvmlLibrary::Load(path_);
    if (!loaded) {
      const bool missing = loaded.error().message.contains("No such file");
      status_.state = missing ? DriverState::kAbsent : DriverState::kError;
      status_.message = loaded.error().message;
      return;
    }
    nvml_ = *std::move(loaded);
    status_.simulation = nvml_.simulation;
    if (const Return status = nvml_.Init_v2(); status != Return::kSuccess) {
      NoteFailure(status);
      return;
    }
    initialised_ = true;
    status_.state = DriverState::kOk;
    status_.version = nvml_.SystemGetDriverVersion.Text().value_or("");
    nvml_.field_numbering = FieldNumbering(status_.version.c_str());
    status_.library_version = nvml_.SystemGetNVMLVersion.Text().value_or("");
  }

  void NoteFailure(Return status) {
    status_.state = StateFor(status);
    status_.message = Describe(status);
  }

  std::string path_;
  std::string sysroot_;
  NvmlLibrary nvml_;
  DriverStatus status_{.vendor = Vendor::kNvidia};
  bool initialised_ = false;
};

}  // namespace

std::unique_ptr<VendorDriver> MakeDriver(std::string library, std::string sysroot) {
  return std::make_unique<NvidiaDriver>(std::move(library), std::move(sysroot));
}

}  // namespace gpuward::probe::nvidia
