#include "config/instructions.h"

#include <algorithm>
#include <cmath>

#include "base/text/quantity.h"
#include "base/text/strings.h"

namespace gpuward::config {
namespace {

constexpr double kMaxWatts = 10'000;
constexpr double kMaxMegahertz = 10'000;
constexpr std::size_t kMaxInstances = 8;
constexpr std::size_t kLongestProfile = 32;

std::unexpected<Error> Bad(const Instruction& instruction, std::string_view is_not,
                           std::string hint) {
  return Fail(
      ErrorCode::kOutOfRange,
      fmt::format("{}: {} is not {}", Word(instruction.action), Quoted(instruction.value), is_not),
      std::move(hint));
}

bool IsAmong(std::string_view word, std::string_view words) {
  return std::ranges::count(Split(words, ' '), word) > 0;
}

Result<Instruction> CheckSwitch(const Instruction& instruction, std::string_view text) {
  const bool on = IsAmong(text, "on 1 true yes enable enabled");
  if (!on && !IsAmong(text, "off 0 false no disable disabled"))
    return Bad(instruction, "on or off", "");
  return Instruction{instruction.action, std::string(SwitchValue(on))};
}

// No numbers: NVML and dcgmi number the modes differently.
Result<Instruction> CheckMode(const Instruction& instruction, std::string text) {
  std::ranges::replace(text, '-', '_');
  if (IsAmong(text, "default exclusive_process prohibited exclusive_thread"))
    return Instruction{instruction.action, text};
  if (text == "shared") return Instruction{instruction.action, "default"};
  return Bad(instruction, "a compute mode", "write default, exclusive_process or prohibited");
}

Result<Instruction> CheckWatts(const Instruction& instruction, std::string_view text) {
  const Quantity power = ParseQuantity(text).value_or(Quantity{});
  const double watts = std::round(power.value);
  if (watts < 1 || watts > kMaxWatts || (!power.unit.empty() && power.unit != "watts"))
    return Bad(instruction, fmt::format("a power from 1 to {} W", kMaxWatts),
               "write it like 300W, or default");
  return Instruction{instruction.action, WattsValue(watts), watts, watts};
}

/// One frequency or two. The first of two may leave its unit to the second.
Result<Instruction> CheckClocks(const Instruction& instruction, std::string text) {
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
    return Bad(instruction,
               fmt::format("a clock or a rising range from 1 to {} MHz", kMaxMegahertz),
               "write it like 1410MHz, 900-1410MHz or default");
  return Instruction{instruction.action, ClocksValue(low, high), low, high};
}

Result<Instruction> CheckProfiles(const Instruction& instruction, std::string text) {
  std::ranges::replace_if(text, [](unsigned char c) { return c <= ' '; }, ',');
  std::vector<std::string_view> names = Split(text, ',');
  std::erase(names, "");
  if (names.empty() || names.size() > kMaxInstances ||
      std::ranges::max(names, {}, &std::string_view::size).size() > kLongestProfile) {
    return Bad(
        instruction,
        fmt::format("1 to {} profiles of up to {} bytes each", kMaxInstances, kLongestProfile),
        "`gpuward mig profiles` lists them");
  }
  return Instruction{instruction.action, Join(names, ",")};
}

}  // namespace

Result<Instruction> CheckOrder(const Instruction& written) {
  using enum Action;
  const std::string text = Lower(Trim(written.value));
  switch (written.action) {
    case kPersistence:
    case kEcc:
    case kMig:
      return CheckSwitch(written, text);
    case kPowerLimit:
    case kClocks:
      if (text == kDefaultValue) return Instruction{written.action, text};
      return written.action == kClocks ? CheckClocks(written, text) : CheckWatts(written, text);
    case kComputeMode:
      return CheckMode(written, text);
    case kClearEcc:
      if (IsAmong(text, "volatile aggregate")) return Instruction{kClearEcc, text};
      return Bad(written, "volatile or aggregate", "");
    case kMigCreate:
      return CheckProfiles(written, text);
    default:
      return Instruction{written.action};
  }
}

Result<std::vector<Instruction>> CheckOrders(const std::vector<Instruction>& written) {
  if (written.empty()) {
    return Fail(
        ErrorCode::kNoAction, "no action is given",
        "give a setting such as --power-limit, or for ECC counts --volatile or --aggregate");
  }
  std::vector<Instruction> instructions;
  for (const Instruction& instruction : written) {
    const ActionTraits traits = TraitsOf(instruction.action);
    if (traits.executor == ActionTraits::Executor::kServer ||
        (written.size() > 1 && !traits.combines)) {
      return Fail(ErrorCode::kOutOfRange,
                  fmt::format("{} cannot be part of this command", Word(instruction.action)));
    }
    instructions.push_back(TRY(CheckOrder(instruction)));
  }
  if (std::ranges::count(instructions, Word(ComputeMode::kExclusiveThread), &Instruction::value) >
      0) {
    return Fail(ErrorCode::kNotSupported, "NVIDIA's drivers have dropped the mode exclusive_thread",
                "use exclusive_process");
  }
  const auto is_mode = [](const Instruction& o) {
    return o.action == Action::kComputeMode && o.value != kDefaultValue;
  };
  if (std::ranges::any_of(instructions, is_mode) &&
      std::ranges::count(instructions, Instruction{Action::kMig, std::string(SwitchValue(true))}) >
          0)
    return Fail(ErrorCode::kNotSupported, "a GPU with MIG on has no compute mode");
  std::ranges::sort(instructions, {}, &Instruction::action);
  return instructions;
}

}  // namespace gpuward::config
