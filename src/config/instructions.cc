#include "config/instructions.h"

#include <algorithm>
#include <cmath>

#include "base/text/quantity.h"
#include "base/text/strings.h"
#include "model/diagnostic.h"

namespace gpuward::config {
namespace {

constexpr double kMaxWatts = 10'000;
constexpr double kMaxMegahertz = 10'000;
constexpr std::size_t kMaxInstances = 8;
constexpr std::size_t kMaxProfileBytes = 32;

Failure BadValue(const Instruction& instruction, std::string_view expected, std::string hint) {
  return Fail(ErrorCode::kOutOfRange,
              fmt::format("{}: {} is not {}", EnumName(instruction.action),
                          Quoted(instruction.value), expected),
              std::move(hint));
}

bool IsAmong(std::string_view word, std::string_view words) {
  return std::ranges::count(Split(words, ' '), word) > 0;
}

Result<Instruction> ParseSwitch(const Instruction& instruction, std::string_view text) {
  const bool on = IsAmong(text, "on 1 true yes enable enabled");
  if (!on && !IsAmong(text, "off 0 false no disable disabled"))
    return BadValue(instruction, "on or off", "");
  return Instruction{instruction.action, std::string(SwitchValue(on))};
}

// Numbers are not accepted, because NVML and dcgmi number the modes differently.
Result<Instruction> ParseComputeMode(const Instruction& instruction, std::string text) {
  std::ranges::replace(text, '-', '_');
  if (IsAmong(text, "default exclusive_process prohibited exclusive_thread"))
    return Instruction{instruction.action, text};
  if (text == "shared") return Instruction{instruction.action, "default"};
  return BadValue(instruction, "a compute mode", "write default, exclusive_process or prohibited");
}

Result<Instruction> ParsePowerLimit(const Instruction& instruction, std::string_view text) {
  const Quantity power = ParseQuantity(text).value_or(Quantity{});
  const double watts = std::round(power.value);
  if (watts < 1 || watts > kMaxWatts || (!power.unit.empty() && power.unit != "watts"))
    return BadValue(instruction, fmt::format("a power from 1 to {} W", kMaxWatts),
                    "write it like 300W, or default");
  return Instruction{instruction.action, WattsValue(watts), watts, watts};
}

/// Parses one frequency or a range. The lower end of a range may omit its unit.
Result<Instruction> ParseClocks(const Instruction& instruction, std::string text) {
  std::ranges::replace(text, ',', '-');
  const auto ends = Split(text, '-');
  std::vector<double> megahertz;
  for (const std::string_view end : ends) {
    const bool giga = ParseNumber(end) && text.ends_with("ghz");
    const Quantity clock = ParseQuantity(end).value_or(Quantity{});
    const double scale = clock.unit == "hertz" ? 1e-6 : static_cast<double>(clock.unit.empty());
    megahertz.push_back(std::round(clock.value * (giga ? 1e3 : scale)));
  }
  const double low = megahertz.front();
  const double high = megahertz.back();
  if (ends.size() > 2 || low < 1 || low > high || high > kMaxMegahertz)
    return BadValue(instruction,
                    fmt::format("a clock or a rising range from 1 to {} MHz", kMaxMegahertz),
                    "write it like 1410MHz, 900-1410MHz or default");
  return Instruction{instruction.action, ClocksValue(low, high), low, high};
}

Result<Instruction> ParseProfiles(const Instruction& instruction, std::string text) {
  std::ranges::replace_if(text, [](unsigned char c) { return c <= ' '; }, ',');
  std::vector<std::string_view> names = Split(text, ',');
  std::erase(names, "");
  if (names.empty() || names.size() > kMaxInstances ||
      std::ranges::max(names, {}, &std::string_view::size).size() > kMaxProfileBytes) {
    return BadValue(
        instruction,
        fmt::format("1 to {} profiles of up to {} bytes each", kMaxInstances, kMaxProfileBytes),
        "`gpuward mig profiles` lists them");
  }
  return Instruction{instruction.action, Join(names, ",")};
}

}  // namespace

Result<Instruction> ParseInstruction(const Instruction& written) {
  using enum Action;
  if (!TraitsOf(written.action).takes_value) return Instruction{written.action};
  const std::string text = Lower(Trim(written.value));
  if (!TraitsOf(written.action).unit.empty() && text == kDefaultValue)
    return Instruction{written.action, text};
  switch (written.action) {
    case kPersistence:
    case kEcc:
    case kMig:
      return ParseSwitch(written, text);
    case kPowerLimit:
      return ParsePowerLimit(written, text);
    case kClocks:
      return ParseClocks(written, text);
    case kComputeMode:
      return ParseComputeMode(written, text);
    case kClearEcc:
      if (IsAmong(text, "volatile aggregate")) return Instruction{kClearEcc, text};
      return BadValue(written, "volatile or aggregate", "");
    case kMigCreate:
      return ParseProfiles(written, text);
    case kDiag:
      if (ParseEnum<DiagLevel>(text)) return Instruction{kDiag, text};
      return BadValue(written, "a level", "write quick, standard or long");
    case kRepair:
      if (IsAmong(text, "auto reset reboot")) return Instruction{kRepair, text};
      return BadValue(written, "a remedy", "write auto, reset or reboot");
    case kDiagCancel:
      if (!text.empty()) return written;
      return BadValue(written, "the ID of a run", "");
    default:
      return Fail(ErrorCode::kNotSupported,
                  fmt::format("{} has no parser", EnumName(written.action)));
  }
}

Result<std::vector<Instruction>> ParseInstructions(const std::vector<Instruction>& written) {
  if (written.empty()) {
    return Fail(
        ErrorCode::kNoAction, "no action is given",
        "pass a setting such as --power-limit, or pass --volatile or --aggregate for ECC counts");
  }
  std::vector<Instruction> instructions;
  for (const Instruction& instruction : written) {
    const ActionTraits traits = TraitsOf(instruction.action);
    if (traits.executor == ActionTraits::Executor::kServer ||
        (written.size() > 1 && !traits.combines)) {
      return Fail(ErrorCode::kOutOfRange,
                  fmt::format("{} cannot be part of this command", EnumName(instruction.action)));
    }
    instructions.push_back(TRY(ParseInstruction(instruction)));
  }
  if (std::ranges::count(instructions, EnumName(ComputeMode::kExclusiveThread),
                         &Instruction::value) > 0) {
    return Fail(ErrorCode::kNotSupported, "NVIDIA's drivers have dropped the mode exclusive_thread",
                "use exclusive_process");
  }
  const auto is_mode = [](const Instruction& instruction) {
    return instruction.action == Action::kComputeMode && instruction.value != kDefaultValue;
  };
  if (std::ranges::any_of(instructions, is_mode) &&
      std::ranges::count(instructions, Instruction{Action::kMig, std::string(SwitchValue(true))}) >
          0)
    return Fail(ErrorCode::kNotSupported, "a GPU with MIG on has no compute mode");
  std::ranges::sort(instructions, {}, &Instruction::action);
  return instructions;
}

}  // namespace gpuward::config
