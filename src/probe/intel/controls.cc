#include "probe/intel/controls.h"

#include "base/system/signal_blocker.h"
#include "probe/drm/controls.h"
#include "probe/drm/hwmon.h"
#include "probe/intel/gts.h"

namespace gpuward::probe::intel {
namespace {

using drm::Card;

class IntelControls final : public drm::CardControls {
 public:
  explicit IntelControls(std::string sysroot) : CardControls(Vendor::kIntel, std::move(sysroot)) {}

 private:
  // This is the file that power_limit_watts comes from. The driver reports no range, and clamps
  // silently.
  PowerFiles PowerFilesOf(const Card& card) override {
    const drm::Hwmon hwmon(card.device, EnumName(card.driver));
    for (const std::string_view label : {"", "card", "pkg"}) {
      const std::string channel = hwmon.Channel("power", label);
      for (const std::string_view attribute : {"max", "cap"}) {
        if (hwmon.PowerLimit(channel, attribute))
          return {hwmon.PathOf(channel, attribute), hwmon.PathOf(channel, "rated_max")};
      }
    }
    return {};
  }

  Result<SettingState> ReadClocks(const Card& card) override {
    const std::vector<Gts::Limits> all = Gts(card).CoreLimits();
    if (all.empty()) return Fail(ErrorCode::kNotSupported, "");
    SettingState setting{.min = TRY(drm::ReadControlNumber(all[0].min)),
                         .max = TRY(drm::ReadControlNumber(all[0].max))};
    setting.default_value = ClocksValue(setting.min, setting.max);
    for (const Gts::Limits& gt : all) {
      const std::string value =
          ClocksValue(TRY(drm::ReadControlNumber(gt.low)), TRY(drm::ReadControlNumber(gt.high)));
      if (setting.value != value) setting.value += (setting.value.empty() ? "" : ",") + value;
    }
    return setting;
  }

  // i915 refuses a minimum above the maximum, even for a moment.
  Result<> SetClocks(const Card& card, const Instruction&, double low, double high) override {
    for (const Gts::Limits& gt : Gts(card).CoreLimits()) {
      std::array writes{std::pair(gt.low, low), std::pair(gt.high, high)};
      if (low > TRY(drm::ReadControlNumber(gt.high))) std::swap(writes[0], writes[1]);
      for (const auto& [path, megahertz] : writes)
        TRY(drm::WriteControlFile(path, fmt::format("{:.0f}", megahertz)));
    }
    return {};
  }

  Result<SettingState> ReadReset(const Card& card) override {
    if (card.IsIntegrated()) return Fail(ErrorCode::kNotSupported, "it is part of the processor");
    if (!Exists(card.device + "/reset"))
      return Fail(ErrorCode::kNotSupported, "the kernel has no way to reset it");
    return SettingState();
  }

  // Neither i915 nor xe survives a reset while it is bound, so the driver is unbound first.
  Result<> Reset(const Card& card) override {
    const std::string device = RealPath(card.device);
    const std::string driver =
        fmt::format("{}/sys/bus/pci/drivers/{}", Sysroot(), EnumName(card.driver));
    const SignalBlocker until_bound;
    TRY(drm::WriteControlFile(driver + "/unbind", card.pci_address));
    Result<> reset = drm::WriteControlFile(device + "/reset", "1");
    TRY(drm::WriteControlFile(driver + "/bind", card.pci_address));
    return reset;
  }
};

}  // namespace

std::unique_ptr<VendorControls> MakeControls(std::string sysroot) {
  return std::make_unique<IntelControls>(std::move(sysroot));
}

}  // namespace gpuward::probe::intel
