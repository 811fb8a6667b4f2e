#include "probe/nvidia/controls.h"

#include <sys/mman.h>
#include <sys/wait.h>

#include "base/process.h"
#include "base/text.h"
#include "probe/nvidia/mig_controls.h"
#include "probe/nvidia/processes.h"

namespace gpuward::probe::nvidia {
namespace {

using enum Action;

constexpr double kMilliwatts = 1000;

Knob Switch(bool current, bool pending) {
  return {.value = std::string(SwitchValue(current)),
          .pending = std::string(pending == current ? "" : SwitchValue(pending))};
}

EccCounter CounterOf(const Order& order) {
  return order.value == "volatile" ? EccCounter::kVolatile : EccCounter::kAggregate;
}

ComputeMode ModeOf(const Order& order) {
  if (order.value == Word(gpuward::ComputeMode::kProhibited)) return ComputeMode::kProhibited;
  return order.value == kUsual ? ComputeMode::kDefault : ComputeMode::kExclusiveProcess;
}

class NvidiaControls final : public Controls {
 public:
  NvidiaControls(std::string library, std::string tool)
      : library_(std::move(library)), tool_(std::move(tool)) {}
  ~NvidiaControls() override {
    if (nvml_) nvml_->Shutdown();
  }

  Knob Read(const Identity& gpu, const Order& order) override {
    if (order.action == kReset) {
      if (!tool_.empty()) return {};
      return {{Denial::kNotSupported,
               "NVML cannot reset a GPU, and nvidia-smi is not on the agent's PATH"}};
    }
    const Checked<Device> device = Find(gpu);
    Checked<Knob> knob = device ? ReadKnob(*device, order) : std::unexpected(device.error());
    if (!knob) return {knob.error()};
    if (IsDisruptive(order.action)) {
      Readings readings;
      ProcessLists().Read(*nvml_, *device, {}, readings);
      if (const Reading count = readings[Metric::kRunningProcesses])
        knob->processes = static_cast<int>(*count);
    }
    return *knob;
  }

  Checked<> Apply(const Identity& gpu, const Order& order) override {
    if (order.action == kReset) return Reset(gpu);
    Device device = TRY(Find(gpu));
    const Library& nvml = *nvml_;
    const Enabled enabled = order.value == SwitchValue(true) ? Enabled::kYes : Enabled::kNo;
    switch (order.action) {
      case kPersistence:
        return Must(nvml.DeviceSetPersistenceMode(device, enabled));
      case kPowerLimit:
        return Must(nvml.DeviceSetPowerManagementLimit(
            device, order.value == kUsual
                        ? TRY(Must(nvml.DeviceGetPowerManagementDefaultLimit.Get(device)))
                        : static_cast<unsigned>(order.high * kMilliwatts)));
      case kClocks:
        if (order.value == kUsual) return Must(nvml.DeviceResetGpuLockedClocks(device));
        return Must(nvml.DeviceSetGpuLockedClocks(device, static_cast<unsigned>(order.low),
                                                  static_cast<unsigned>(order.high)));
      case kComputeMode:
        return Must(nvml.DeviceSetComputeMode(device, ModeOf(order)));
      case kEcc:
        return Must(nvml.DeviceSetEccMode(device, enabled));
      case kMig: {
        Return activation{};  // If that fails, the mode reads as pending.
        return Must(nvml.DeviceSetMigMode(device, static_cast<unsigned>(enabled), &activation));
      }
      case kClearEcc:
        return Must(nvml.DeviceClearEccErrorCounts(device, CounterOf(order)));
      case kMigCreate:
        return CreateInstances(nvml, device, order.value);
      case kMigDelete:
        return DeleteInstances(nvml, device, order.value);
      default:
        return {};
    }
  }

 private:
  /// By its address, since a search by UUID attaches every GPU on the way, a hung one too.
  Checked<Device> Find(const Identity& gpu) {
    Tally::OfThisThread() = {};
    if (!nvml_) {
      auto loaded = Library::Load(library_);
      if (!loaded) return Deny(Denial::kGpuUnavailable, loaded.error());
      if (const Return status = loaded->Init_v2(); status != Return::kSuccess)
        return Deny(Denial::kGpuUnavailable, Describe(status));
      nvml_ = *std::move(loaded);
    }
    const auto device = gpu.pci_address.empty()
                            ? nvml_->DeviceGetHandleByUUID.Get(gpu.uuid.c_str())
                            : nvml_->DeviceGetHandleByPciBusId_v2.Get(gpu.pci_address.c_str());
    if (!device) return Deny(Denial::kGpuUnavailable, Describe(device.error()));
    if (nvml_->DeviceGetUUID.Text(*device).value_or(UuidFromPci(gpu)) != gpu.uuid)
      return Deny(Denial::kGpuUnavailable, "another GPU is in its place");
    return *device;
  }

  Checked<Knob> ReadKnob(Device device, const Order& order) const {
    const Library& nvml = *nvml_;
    switch (order.action) {
      case kPersistence:
        return Knob{.value = std::string(SwitchValue(
                        TRY(Must(nvml.DeviceGetPersistenceMode.Get(device))) == Enabled::kYes))};
      case kPowerLimit:
        return ReadPowerLimit(device);
      case kClocks:
        return ReadClocks(device);
      case kComputeMode:
        return ReadMode(device);
      case kEcc: {
        Enabled current{};
        const Enabled pending = TRY(Must(nvml.DeviceGetEccMode.Get(device, &current)));
        return Switch(current == Enabled::kYes, pending == Enabled::kYes);
      }
      case kMig: {
        unsigned current = 0;
        const unsigned pending = TRY(Must(nvml.DeviceGetMigMode.Get(device, &current)));
        if (order.value == SwitchValue(false) && current != 0 &&
            ReadInstances(nvml, device).value_or(Knob{.value = "none"}).value != "none")
          return Deny(Denial::kNotSupported, "it has MIG instances",
                      "`gpuward mig delete` removes them");
        return Switch(current != 0, pending != 0);
      }
      case kClearEcc: {
        if (Enabled now{}; nvml.DeviceGetEccMode.Get(device, &now) && now == Enabled::kNo)
          return Deny(Denial::kNotSupported, "ECC is off", "there are counts only while it is on");
        const auto count = [&](EccError kind) {
          return Must(nvml.DeviceGetTotalEccErrors.Get(device, kind, CounterOf(order)));
        };
        return Knob{.value =
                        EccCountsValue(static_cast<double>(TRY(count(EccError::kCorrected))),
                                       static_cast<double>(TRY(count(EccError::kUncorrected))))};
      }
      default:
        return ReadInstances(nvml, device);
    }
  }

  Checked<Knob> ReadPowerLimit(Device device) const {
    unsigned least = 0;
    const unsigned most =
        TRY(Must(nvml_->DeviceGetPowerManagementLimitConstraints.Get(device, &least)));
    const auto usual = nvml_->DeviceGetPowerManagementDefaultLimit.Get(device);
    return Knob{.value = WattsValue(TRY(Must(nvml_->DeviceGetPowerManagementLimit.Get(device))) /
                                    kMilliwatts),
                .usual = usual ? WattsValue(*usual / kMilliwatts) : "",
                .least = least / kMilliwatts,
                .most = most / kMilliwatts};
  }

  /// NVML has no call that shows a lock, nor one that says whether there can be any.
  Checked<Knob> ReadClocks(Device device) const {
    constexpr int kVolta = 7;
    int major = kVolta;
    std::ignore = nvml_->DeviceGetCudaComputeCapability.Get(device, &major);
    if (major < kVolta || !nvml_->DeviceSetGpuLockedClocks.address)
      return Deny(Denial::kNotSupported, "");
    return Knob{.usual = std::string(kUsual),
                .most = static_cast<double>(
                    TRY(Must(nvml_->DeviceGetMaxClockInfo.Get(device, Clock::kGraphics))))};
  }

  Checked<Knob> ReadMode(Device device) const {
    constexpr auto kNames = Words("default", "exclusive_thread", "prohibited", "exclusive_process");
    const auto mode = static_cast<std::size_t>(TRY(Must(nvml_->DeviceGetComputeMode.Get(device))));
    if (IsMigOn(*nvml_, device))
      return Deny(Denial::kNotSupported, "MIG is on", "turn that off first");
    return Knob{.value = std::string(mode < kNames.size() ? kNames[mode] : "unknown")};
  }

  // NVML is never opened for this, since any handle to the GPU would be in the way.
  Checked<> Reset(const Identity& gpu) const {
    const Fd said(memfd_create("output", MFD_CLOEXEC));
    const std::string& name = gpu.uuid == UuidFromPci(gpu) ? gpu.pci_address : gpu.uuid;
    const Result<pid_t> pid = Spawn({.arguments = {tool_, "--gpu-reset", "--id=" + name},
                                     .output = said.Get(),
                                     .errors = said.Get(),
                                     .ends_with_us = true});
    if (!pid) return Deny(Denial::kFailed, pid.error().message);
    int status = 0;
    TEMP_FAILURE_RETRY(waitpid(*pid, &status, 0));
    if (status == 0) return {};
    return Deny(Denial::kFailed, fmt::format("nvidia-smi {}: {:.400}", DescribeExit(status),
                                             Trim(Rewound(said).value_or(""))));
  }

  std::string library_;
  std::string tool_;
  std::optional<Library> nvml_;
};

}  // namespace

std::unique_ptr<Controls> MakeControls(std::string library, std::string tool) {
  return std::make_unique<NvidiaControls>(std::move(library), std::move(tool));
}

}  // namespace gpuward::probe::nvidia
