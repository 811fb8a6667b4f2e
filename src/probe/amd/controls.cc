#include "probe/amd/controls.h"

#include <algorithm>
#include <map>

#include "base/text.h"
#include "probe/drm/controls.h"
#include "probe/drm/hwmon.h"

namespace gpuward::probe::amd {
namespace {

using drm::Card;

constexpr const char* kOverdrive = "/pp_od_clk_voltage";

/// The frequencies under each heading of the overdrive table. In the range, only the core's.
std::map<std::string, std::vector<double>> Frequencies(std::string table) {
  std::ranges::replace(table, '\0', ' ');  // Some kernels pad each section with these.
  std::map<std::string, std::vector<double>> found;
  std::string heading;
  for (const std::string_view raw : Split(table, '\n')) {
    const std::string line = Lower(Trim(raw));
    // Renoir's headings have no colon.
    if (line.ends_with(':') || line.starts_with("od_")) heading = line.substr(0, line.find(':'));
    if (heading == "od_range" && !line.starts_with("sclk:")) continue;
    for (const std::string_view word : Split(line, ' ')) {
      if (word.ends_with("mhz"))
        found[heading].push_back(ParseNumber(word.substr(0, word.size() - 3)).value_or(0));
    }
  }
  return found;
}

/// An edit acts only once it is committed.
Checked<> EditClocks(const std::string& table, double low, double high) {
  std::array lines{fmt::format("s 0 {:.0f}", low), fmt::format("s 1 {:.0f}", high)};
  // A Radeon refuses a minimum above the maximum, even for a moment.
  const std::vector<double> ends = Frequencies(TRY(drm::Get(table)))["od_sclk"];
  if (!ends.empty() && low > ends.back()) std::swap(lines[0], lines[1]);
  for (const std::string& line : lines) TRY(drm::Put(table, line));
  return {};
}

Checked<> LockClocks(const std::string& table, double low, double high) {
  const std::vector<double> before = Frequencies(TRY(drm::Get(table)))["od_sclk"];
  const auto commit = [&](double least, double most) -> Checked<> {
    TRY(EditClocks(table, least, most));
    return drm::Put(table, "c");
  };
  Checked<> locked = commit(low, high);
  // MI200 and MI300 take no range whose ends are equal.
  if (!locked && low == high && (commit(low - 1, high) || commit(low, high + 1))) return {};
  // Or else the next commit, whoever's it is, would carry out half of this change.
  if (!locked && before.size() == 2) std::ignore = EditClocks(table, before[0], before[1]);
  return locked;
}

/// The driver can only restore the whole table, with its memory clocks and voltages.
Checked<> FreeClocks(const std::string& table) {
  TRY(drm::Put(table, "r"));
  return drm::Put(table, "c");
}

class AmdControls final : public drm::CardControls {
 public:
  explicit AmdControls(std::string sysroot) : CardControls(Vendor::kAmd, std::move(sysroot)) {}

 private:
  PowerFiles PowerFilesOf(const Card& card) override {
    const std::string cap = drm::Hwmon(card.device, "amdgpu").PathOf("power1", "cap");
    return {cap, cap + "_default", cap + "_min", cap + "_max"};
  }

  // Older cards have a voltage for each of eight levels, and RDNA 4 only an offset.
  Checked<Knob> ReadClocks(const Card& card) override {
    auto found = Frequencies(TRY(drm::Get(card.device + kOverdrive)));
    const std::vector<double>& ends = found["od_sclk"];
    const std::vector<double>& range = found["od_range"];
    if (ends.size() != 2)
      return Deny(Denial::kNotSupported, "its overdrive table has no lowest and highest clock");
    Knob knob{.value = ClocksValue(ends[0], ends[1]), .usual = std::string(kUsual)};
    if (range.size() == 2) std::tie(knob.least, knob.most) = std::pair(range[0], range[1]);
    return knob;
  }

  Checked<> SetClocks(const Card& card, const Order& order, double low, double high) override {
    const std::string table = card.device + kOverdrive;
    const std::string level = card.device + "/power_dpm_force_performance_level";
    const std::string before = TRY(drm::Get(level));
    TRY(drm::Put(level, "manual"));
    const bool usual = order.value == kUsual;
    Checked<> set = usual ? FreeClocks(table) : LockClocks(table, low, high);
    if (!set) std::ignore = drm::Put(level, before);
    return set && usual ? drm::Put(level, "auto") : set;
  }

  /// Empty for a card that XGMI joins to no other.
  static std::string HiveOf(const Card& card) {
    return drm::Get(card.device + "/xgmi_hive_info/xgmi_hive_id").value_or("");
  }

  // The driver resets a whole hive at once.
  Checked<Knob> ReadReset(const Card& card) override {
    if (!Exists(RecoveryFile(card)))
      return Deny(Denial::kNotSupported,
                  "amdgpu resets through debugfs, which the agent cannot see");
    Knob knob;
    const std::string hive = HiveOf(card);
    for (const Card& other : drm::ListCards(Sysroot(), Vendor::kAmd)) {
      if (!hive.empty() && other.pci_address != card.pci_address && HiveOf(other) == hive)
        knob.companions.push_back(other.pci_address);
    }
    return knob;
  }

  Checked<> Reset(const Card& card) override {
    const std::string hive = HiveOf(card);
    if (hive.empty()) return Recover(card);
    if (!hives_.contains(hive)) hives_[hive] = Recover(card);
    return hives_.at(hive);
  }

  Checked<> Recover(const Card& card) const {
    const std::string result = TRY(drm::Trigger(RecoveryFile(card)));
    if (ParseInteger(result).value_or(0) == 0) return {};
    return Deny(Denial::kFailed, "the driver's recovery ended with " + Quoted(result));
  }

  std::string RecoveryFile(const Card& card) const {
    return fmt::format("{}/sys/kernel/debug/dri/{}/amdgpu_gpu_recover", Sysroot(), card.number);
  }

  std::map<std::string, Checked<>> hives_;  // Those that this command has reset.
};

}  // namespace

std::unique_ptr<Controls> MakeControls(std::string sysroot) {
  return std::make_unique<AmdControls>(std::move(sysroot));
}

}  // namespace gpuward::probe::amd
