#include "probe/nvidia/controls.h"

#include <sys/mman.h>
#include <sys/wait.h>

#include <cstdlib>

#include "base/system/process.h"
#include "base/text/strings.h"
#include "probe/nvidia/mig_controls.h"
#include "probe/nvidia/processes.h"

namespace gpuward::probe::nvidia {
namespace {

using enum Action;

constexpr double kMilliwatts = 1000;

SettingState Switch(bool current, bool pending) {
  return {.value = std::string(SwitchValue(current)),
          .pending = std::string(pending == current ? "" : SwitchValue(pending))};
}

EccCounter CounterOf(const Instruction& instruction) {
  return instruction.value == "volatile" ? EccCounter::kVolatile : EccCounter::kAggregate;
}

ComputeMode ModeOf(const Instruction& instruction) {
  if (instruction.value == EnumName(gpuward::ComputeMode::kProhibited))
    return ComputeMode::kProhibited;
  return instruction.value == kDefaultValue ? ComputeMode::kDefault
                                            : ComputeMode::kExclusiveProcess;
}

class NvidiaControls final : public VendorControls {
 public:
  NvidiaControls(std::string library, ResetTool tool)
      : library_(std::move(library)), tool_(std::move(tool)) {}
  ~NvidiaControls() override {
    if (nvml_) nvml_->Shutdown();
  }

  SettingState Read(const Identity& gpu, const Instruction& instruction) override {
    if (instruction.action == kReset) {
      if (!tool_.path.empty()) return {};
      return {Error{ErrorCode::kNotSupported,
                    "NVML cannot reset a GPU, and nvidia-smi is neither on the agent's PATH nor "
                    "beside the host's driver"}};
    }
    const Result<Device> device = Find(gpu);
    Result<SettingState> setting =
        device ? ReadSetting(*device, instruction) : std::unexpected(device.error());
    if (!setting) return {setting.error()};
    if (TraitsOf(instruction.action).is_disruptive) {
      Readings readings;
      ProcessLists().Read(*nvml_, *device, {}, readings);
      if (const Reading count = readings[Metric::kRunningProcesses])
        setting->processes = static_cast<int>(*count);
    }
    return *setting;
  }

  Result<> Apply(const Identity& gpu, const Instruction& instruction) override {
    if (instruction.action == kReset) return Reset(gpu);
    Device device = TRY(Find(gpu));
    const NvmlLibrary& nvml = *nvml_;
    const Enabled enabled = instruction.value == SwitchValue(true) ? Enabled::kYes : Enabled::kNo;
    switch (instruction.action) {
      case kPersistence:
        return ToResult(nvml.DeviceSetPersistenceMode(device, enabled));
      case kPowerLimit:
        return ToResult(nvml.DeviceSetPowerManagementLimit(
            device, instruction.value == kDefaultValue
                        ? TRY(ToResult(nvml.DeviceGetPowerManagementDefaultLimit.Get(device)))
                        : static_cast<unsigned>(instruction.high * kMilliwatts)));
      case kClocks:
        if (instruction.value == kDefaultValue)
          return ToResult(nvml.DeviceResetGpuLockedClocks(device));
        return ToResult(nvml.DeviceSetGpuLockedClocks(device,
                                                      static_cast<unsigned>(instruction.low),
                                                      static_cast<unsigned>(instruction.high)));
      case kComputeMode:
        return ToResult(nvml.DeviceSetComputeMode(device, ModeOf(instruction)));
      case kEcc:
        return ToResult(nvml.DeviceSetEccMode(device, enabled));
      case kMig: {
        Return activation{};  // If activation fails, the mode reads as pending.
        return ToResult(nvml.DeviceSetMigMode(device, static_cast<unsigned>(enabled), &activation));
      }
      case kClearEcc:
        return ToResult(nvml.DeviceClearEccErrorCounts(device, CounterOf(instruction)));
      case kMigCreate:
        return CreateInstances(nvml, device, instruction.value);
      case kMigDelete:
        return DeleteInstances(nvml, device, instruction.value);
      default:
        return {};
    }
  }

 private:
  /// Finds the GPU by its PCI address if it has one. A search by UUID attaches every GPU that it
  /// passes, even a hung GPU.
  Result<Device> Find(const Identity& gpu) {
    CallStats::OfThisThread() = {};
    if (!nvml_) {
      auto loaded = NvmlLibrary::Load(library_);
      if (!loaded) return Fail(ErrorCode::kGpuUnavailable, loaded.error().message);
      if (const Return status = loaded->Init_v2(); status != Return::kSuccess)
        return Fail(ErrorCode::kGpuUnavailable, Describe(status));
      nvml_ = *std::move(loaded);
    }
    const auto device = gpu.pci_address.empty()
                            ? nvml_->DeviceGetHandleByUUID.Get(gpu.uuid.c_str())
                            : nvml_->DeviceGetHandleByPciBusId_v2.Get(gpu.pci_address.c_str());
    if (!device) return Fail(ErrorCode::kGpuUnavailable, Describe(device.error()));
    if (nvml_->DeviceGetUUID.Text(*device).value_or(UuidFromPci(gpu)) != gpu.uuid)
      return Fail(ErrorCode::kGpuUnavailable, "a different GPU is at that PCI address");
    return *device;
  }

  Result<SettingState> ReadSetting(Device device, const Instruction& instruction) const {
    const NvmlLibrary& nvml = *nvml_;
    switch (instruction.action) {
      case kPersistence:
        return SettingState{
            .value = std::string(SwitchValue(
                TRY(ToResult(nvml.DeviceGetPersistenceMode.Get(device))) == Enabled::kYes))};
      case kPowerLimit:
        return ReadPowerLimit(device);
      case kClocks:
        return ReadClocks(device);
      case kComputeMode:
        return ReadMode(device);
      case kEcc: {
        Enabled current{};
        const Enabled pending = TRY(ToResult(nvml.DeviceGetEccMode.Get(device, &current)));
        return Switch(current == Enabled::kYes, pending == Enabled::kYes);
      }
      case kMig: {
        unsigned current = 0;
        const unsigned pending = TRY(ToResult(nvml.DeviceGetMigMode.Get(device, &current)));
        if (instruction.value == SwitchValue(false) && current != 0 &&
            ReadInstances(nvml, device).value_or(SettingState{.value = "none"}).value != "none")
          return Fail(ErrorCode::kNotSupported, "it has MIG instances",
                      "`gpuward mig delete` removes them");
        return Switch(current != 0, pending != 0);
      }
      case kClearEcc: {
        if (Enabled now{}; nvml.DeviceGetEccMode.Get(device, &now) && now == Enabled::kNo)
          return Fail(ErrorCode::kNotSupported, "ECC is off",
                      "error counts exist only while ECC is on");
        const auto count = [&](EccError kind) {
          return ToResult(nvml.DeviceGetTotalEccErrors.Get(device, kind, CounterOf(instruction)));
        };
        return SettingState{
            .value = EccCountsValue(static_cast<double>(TRY(count(EccError::kCorrected))),
                                    static_cast<double>(TRY(count(EccError::kUncorrected))))};
      }
      default:
        return ReadInstances(nvml, device);
    }
  }

  Result<SettingState> ReadPowerLimit(Device device) const {
    unsigned min = 0;
    const unsigned max =
        TRY(ToResult(nvml_->DeviceGetPowerManagementLimitConstraints.Get(device, &min)));
    const auto default_value = nvml_->DeviceGetPowerManagementDefaultLimit.Get(device);
    return SettingState{
        .value = WattsValue(TRY(ToResult(nvml_->DeviceGetPowerManagementLimit.Get(device))) /
                            kMilliwatts),
        .default_value = default_value ? WattsValue(*default_value / kMilliwatts) : "",
        .min = min / kMilliwatts,
        .max = max / kMilliwatts};
  }

  /// NVML has no call that shows a clock lock, or that says whether the GPU supports locks.
  Result<SettingState> ReadClocks(Device device) const {
    constexpr int kVolta = 7;
    int major = kVolta;
    std::ignore = nvml_->DeviceGetCudaComputeCapability.Get(device, &major);
    if (major < kVolta || !nvml_->DeviceSetGpuLockedClocks.address)
      return Fail(ErrorCode::kNotSupported, "");
    return SettingState{.default_value = std::string(kDefaultValue),
                        .max = static_cast<double>(TRY(
                            ToResult(nvml_->DeviceGetMaxClockInfo.Get(device, Clock::kGraphics))))};
  }

  Result<SettingState> ReadMode(Device device) const {
    constexpr auto kNames =
        NameList("default", "exclusive_thread", "prohibited", "exclusive_process");
    const auto mode =
        static_cast<std::size_t>(TRY(ToResult(nvml_->DeviceGetComputeMode.Get(device))));
    if (IsMigOn(*nvml_, device))
      return Fail(ErrorCode::kNotSupported, "MIG is on", "turn MIG off first");
    return SettingState{.value = std::string(mode < kNames.size() ? kNames[mode] : "unknown")};
  }

  // NVML is not loaded for a reset, because any handle to the GPU would block the reset.
  Result<> Reset(const Identity& gpu) const {
    const Fd output(memfd_create("output", MFD_CLOEXEC));
    const std::string& name = gpu.uuid == UuidFromPci(gpu) ? gpu.pci_address : gpu.uuid;
    if (!tool_.preload.empty()) setenv("LD_PRELOAD", tool_.preload.c_str(), 1);
    const Result<pid_t> pid = Spawn({.arguments = {tool_.path, "--gpu-reset", "--id=" + name},
                                     .output = output.Get(),
                                     .errors = output.Get(),
                                     .dies_with_parent = true});
    if (!pid) return Fail(ErrorCode::kFailed, pid.error().message);
    int status = 0;
    TEMP_FAILURE_RETRY(waitpid(*pid, &status, 0));
    if (status == 0) return {};
    return Fail(ErrorCode::kFailed, fmt::format("nvidia-smi {}: {:.400}", DescribeExit(status),
                                                Trim(ReadCapturedOutput(output).value_or(""))));
  }

  std::string library_;
  ResetTool tool_;
  std::optional<NvmlLibrary> nvml_;
};

}  // namespace

std::unique_ptr<VendorControls> MakeControls(std::string library, ResetTool tool) {
  return std::make_unique<NvidiaControls>(std::move(library), std::move(tool));
}

}  // namespace gpuward::probe::nvidia
