#include "probe/amd/overdrive.h"

#include <algorithm>
#include <array>
#include <map>

#include "base/text/strings.h"
#include "probe/drm/controls.h"

namespace gpuward::probe::amd {
namespace {

constexpr const char* kTable = "/pp_od_clk_voltage";
constexpr const char* kLevel = "/power_dpm_force_performance_level";

// RDNA 3 shows the table's fan settings in these files. Writing the curve activates the curve, and
// writing most other files deactivates it, so the curve comes last.
constexpr auto kFanFiles = NameList("fan_zero_rpm_enable", "fan_zero_rpm_stop_temperature",
                                    "acoustic_limit_rpm_threshold", "acoustic_target_rpm_threshold",
                                    "fan_target_temperature", "fan_minimum_pwm", "fan_curve");

/// One line of values in an overdrive file.
struct OverdriveRow {
  bool operator==(const OverdriveRow&) const = default;

  std::string heading;  ///< The heading is in lower case, such as "od_mclk".
  /// The numbers have no units. If the row has an index, the index comes first.
  std::vector<std::string> numbers;
};

std::vector<OverdriveRow> ParseRows(std::string text) {
  std::ranges::replace(text, '\0', ' ');  // Some kernels pad each section with NULs.
  std::vector<OverdriveRow> rows;
  std::string heading;
  for (const std::string_view raw : Split(text, '\n')) {
    const std::string line = Lower(Trim(raw));
    OverdriveRow row;
    for (const std::string_view word : Split(line, ' ')) {
      const std::string_view number = word.substr(0, word.find_first_not_of("-0123456789"));
      if (ParseInteger(number)) row.numbers.emplace_back(number);
    }
    // Renoir's headings have no colon. A limit has its name on its own line, as in "SCLK: 5 9".
    const bool named = !line.empty() && line.find_first_of("-0123456789") != 0;
    if (named) heading = line.substr(0, line.find(':'));
    row.heading = heading;
    if (!row.numbers.empty()) rows.push_back(std::move(row));
  }
  return rows;
}

/// Returns the frequency of each level of the core clock, in megahertz.
std::vector<double> CoreLevels(const std::vector<OverdriveRow>& rows) {
  std::vector<double> megahertz;
  for (const OverdriveRow& row : rows) {
    if (row.heading == "od_sclk" && row.numbers.size() > 1)
      megahertz.push_back(ParseNumber(row.numbers[1]).value_or(0));
  }
  return megahertz;
}

Result<std::vector<double>> ReadCoreLevels(const std::string& table) {
  return CoreLevels(ParseRows(TRY(drm::ReadControlFile(table))));
}

/// An edit takes effect only when it is committed.
Result<> EditRange(const std::string& table, double low, double high) {
  std::array lines{fmt::format("s 0 {:.0f}", low), fmt::format("s 1 {:.0f}", high)};
  // A Radeon refuses a minimum above the maximum, even for a moment.
  const std::vector<double> ends = TRY(ReadCoreLevels(table));
  if (!ends.empty() && low > ends.back()) std::swap(lines[0], lines[1]);
  for (const std::string& line : lines) TRY(drm::WriteControlFile(table, line));
  return {};
}

Result<> CommitRange(const std::string& table, double low, double high) {
  TRY(EditRange(table, low, high));
  return drm::WriteControlFile(table, "c");
}

Result<> LockRange(const std::string& table, double low, double high) {
  const std::vector<double> before = TRY(ReadCoreLevels(table));
  Result<> locked = CommitRange(table, low, high);
  // MI200 and MI300 reject a range whose ends are equal.
  if (!locked && low == high &&
      (CommitRange(table, low - 1, high) || CommitRange(table, low, high + 1)))
    return {};
  // Undo the edit. Otherwise the next commit by any program would apply half of this change.
  if (!locked && before.size() == 2) std::ignore = EditRange(table, before[0], before[1]);
  return locked;
}

/// Returns the command that restores a row's values when it is written to the row's file.
std::string CommandFor(const OverdriveRow& row) {
  static const std::map<std::string_view, std::string_view> kPrefixes{
      {"od_mclk", "m "}, {"od_vddc_curve", "vc "}, {"od_vddgfx_offset", "vo "}};
  // Only Van Gogh has this heading.
  constexpr std::string_view kProcessorCore = "cclk_range in core";
  const std::string numbers = Join(row.numbers, " ");
  if (row.heading.starts_with(kProcessorCore))
    return fmt::format("p {} {}", row.heading.substr(kProcessorCore.size()), numbers);
  const auto prefix = kPrefixes.find(row.heading);
  return prefix == kPrefixes.end() ? numbers : std::string(prefix->second) + numbers;
}

/// A saved copy of all settings in one overdrive file, except for the core clock.
struct OtherSettings {
  static Result<OtherSettings> Read(const std::string& path) {
    std::vector<OverdriveRow> rows = ParseRows(TRY(drm::ReadControlFile(path)));
    std::erase_if(rows, [](const OverdriveRow& row) { return row.heading == "od_sclk"; });
    return OtherSettings{path, std::move(rows)};
  }

  /// Returns the commands for the saved rows that the file does not show. The upper end of a range
  /// comes first, because the driver may reject a lower end that is above the current upper end.
  std::vector<std::string> MissingCommands() const {
    const std::vector<OverdriveRow> now = Read(path).value_or(OtherSettings()).rows;
    std::vector<std::string> commands;
    for (const OverdriveRow& row : rows) {
      if (std::ranges::count(now, row) == 0) commands.push_back(CommandFor(row));
    }
    std::ranges::reverse(commands);
    return commands;
  }

  /// Writes the missing rows, and returns whether the file then shows all saved rows.
  bool WriteBack() const {
    const std::vector<std::string> commands = MissingCommands();
    if (commands.empty()) return true;
    // A rejected command must not prevent the other commands.
    for (const std::string& command : commands) std::ignore = drm::WriteControlFile(path, command);
    return drm::WriteControlFile(path, "c") && MissingCommands().empty();
  }

  std::string path;
  std::vector<OverdriveRow> rows;
};

Result<std::vector<OtherSettings>> ReadOtherSettings(const std::string& device) {
  std::vector all{TRY(OtherSettings::Read(device + kTable))};
  for (const std::string_view name : kFanFiles) {
    const std::string path = fmt::format("{}/gpu_od/fan_ctrl/{}", device, name);
    if (Exists(path)) all.push_back(TRY(OtherSettings::Read(path)));
  }
  return all;
}

/// No file shows the default range, so the only way to restore it is to reset the whole table.
Result<> RestoreDefaultRange(const std::string& device) {
  const std::string table = device + kTable;
  TRY(drm::WriteControlFile(table, "r"));
  // MI200 and MI300 keep the last edit, and would apply it again at the next commit.
  const std::vector<double> ends = TRY(ReadCoreLevels(table));
  TRY(ends.size() == 2 ? CommitRange(table, ends[0], ends[1]) : drm::WriteControlFile(table, "c"));
  return drm::WriteControlFile(device + kLevel, "auto");
}

}  // namespace

Result<SettingState> ReadCoreClocks(const std::string& device) {
  const std::vector<OverdriveRow> rows = ParseRows(TRY(drm::ReadControlFile(device + kTable)));
  const std::vector<double> ends = CoreLevels(rows);
  // Older cards have a voltage for each of eight levels, and RDNA 4 only an offset.
  if (ends.size() != 2)
    return Fail(ErrorCode::kNotSupported, "its overdrive table has no lowest and highest clock");
  SettingState setting{.value = ClocksValue(ends[0], ends[1]),
                       .default_value = std::string(kDefaultValue)};
  // A range is set under the level "manual", so under "auto" there is nothing to undo.
  if (drm::ReadControlFile(device + kLevel).value_or("") == "auto")
    setting.default_value = setting.value;
  const auto limits = std::ranges::find(rows, "sclk", &OverdriveRow::heading);
  if (limits != rows.end() && limits->numbers.size() == 2) {
    setting.min = ParseNumber(limits->numbers[0]).value_or(0);
    setting.max = ParseNumber(limits->numbers[1]).value_or(0);
  }
  return setting;
}

Result<> LockCoreClocks(const std::string& device, double low_megahertz, double high_megahertz) {
  const std::string level = device + kLevel;
  const std::string before = TRY(drm::ReadControlFile(level));
  TRY(drm::WriteControlFile(level, "manual"));
  Result<> locked = LockRange(device + kTable, low_megahertz, high_megahertz);
  if (!locked) std::ignore = drm::WriteControlFile(level, before);
  return locked;
}

Result<> UnlockCoreClocks(const std::string& device) {
  const std::string level = device + kLevel;
  // A level such as "high" holds the clocks by itself, without the table.
  if (TRY(drm::ReadControlFile(level)) != "manual") return drm::WriteControlFile(level, "auto");

  const std::vector<OtherSettings> others = TRY(ReadOtherSettings(device));
  Result<> restored = RestoreDefaultRange(device);
  std::vector<std::string> lost;
  for (const OtherSettings& settings : others) {
    // MI300 and Van Gogh accept and keep their other settings only at the level "manual".
    if (settings.WriteBack() || (drm::WriteControlFile(level, "manual") && settings.WriteBack()))
      continue;
    lost.push_back(
        fmt::format("\"{}\" in {}", Join(settings.MissingCommands(), "\", \""), settings.path));
  }
  if (lost.empty()) return restored;
  return Fail(ErrorCode::kFailed,
              "the driver reset other settings with the clocks, and refused " + Join(lost, " and "),
              "set them again with the tool that set them");
}

}  // namespace gpuward::probe::amd
