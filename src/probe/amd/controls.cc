#include "probe/amd/controls.h"

#include <map>

#include "base/text/strings.h"
#include "probe/amd/overdrive.h"
#include "probe/drm/controls.h"
#include "probe/drm/hwmon.h"

namespace gpuward::probe::amd {
namespace {

using drm::Card;

class AmdControls final : public drm::CardControls {
 public:
  explicit AmdControls(std::string sysroot) : CardControls(Vendor::kAmd, std::move(sysroot)) {}

 private:
  PowerFiles PowerFilesOf(const Card& card) override {
    const std::string cap = drm::Hwmon(card.device, "amdgpu").PathOf("power1", "cap");
    return {cap, cap + "_default", cap + "_min", cap + "_max"};
  }

  Result<SettingState> ReadClocks(const Card& card) override { return ReadCoreClocks(card.device); }

  Result<> SetClocks(const Card& card, const Instruction& instruction, double low,
                     double high) override {
    return instruction.value == kDefaultValue ? UnlockCoreClocks(card.device)
                                              : LockCoreClocks(card.device, low, high);
  }

  /// Returns the ID of the card's XGMI hive, or an empty string if the card is in no hive.
  static std::string HiveOf(const Card& card) {
    return drm::ReadControlFile(card.device + "/xgmi_hive_info/xgmi_hive_id").value_or("");
  }

  // The driver resets a whole hive at once.
  Result<SettingState> ReadReset(const Card& card) override {
    if (!Exists(RecoveryFile(card)))
      return Fail(ErrorCode::kNotSupported,
                  "amdgpu resets through debugfs, which the agent cannot see");
    SettingState setting;
    const std::string hive = HiveOf(card);
    for (const Card& other : drm::ListCards(Sysroot(), Vendor::kAmd)) {
      if (!hive.empty() && other.pci_address != card.pci_address && HiveOf(other) == hive)
        setting.linked_gpus.push_back(other.pci_address);
    }
    return setting;
  }

  Result<> Reset(const Card& card) override {
    const std::string hive = HiveOf(card);
    if (hive.empty()) return Recover(card);
    if (!hives_.contains(hive)) hives_[hive] = Recover(card);
    return hives_.at(hive);
  }

  Result<> Recover(const Card& card) const {
    const std::string result = TRY(drm::TriggerByReading(RecoveryFile(card)));
    if (ParseInteger(result).value_or(0) == 0) return {};
    return Fail(ErrorCode::kFailed, "the driver's recovery ended with " + Quoted(result));
  }

  std::string RecoveryFile(const Card& card) const {
    return fmt::format("{}/sys/kernel/debug/dri/{}/amdgpu_gpu_recover", Sysroot(), card.number);
  }

  std::map<std::string, Result<>> hives_;  // The result for each hive that this command has reset.
};

}  // namespace

std::unique_ptr<VendorControls> MakeControls(std::string sysroot) {
  return std::make_unique<AmdControls>(std::move(sysroot));
}

}  // namespace gpuward::probe::amd
