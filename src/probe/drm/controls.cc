#include "probe/drm/controls.h"

#include "base/text/strings.h"
#include "probe/drm/kernel.h"

namespace gpuward::probe::drm {
namespace {

constexpr double kMicrowatts = 1e6;

std::unexpected<Error> FailForErrno(int error, const std::string& path) {
  if (error == ENOENT || error == EOPNOTSUPP) return Fail(ErrorCode::kNotSupported, "");
  const std::string message = FailWithSystemCode(error, path).error().message;
  if (error != EACCES && error != EROFS) return Fail(ErrorCode::kFailed, message);
  return Fail(ErrorCode::kNotPermitted, message, "run the agent as root, with /sys writable");
}

}  // namespace

SettingState CardControls::Read(const Identity& gpu, const Instruction& instruction) {
  const Result<SettingState> setting = ReadSetting(gpu, instruction);
  return setting ? *setting : SettingState{setting.error()};
}

Result<SettingState> CardControls::ReadSetting(const Identity& gpu,
                                               const Instruction& instruction) {
  const Card card = TRY(Find(gpu));
  if (instruction.action == Action::kClocks) return ReadClocks(card);
  if (instruction.action == Action::kReset) return ReadReset(card);
  if (instruction.action != Action::kPowerLimit) return Fail(ErrorCode::kNotSupported, "");
  const PowerFiles files = PowerFilesOf(card);
  const auto watts = [](const std::string& path) {
    return ReadControlNumber(path).value_or(0) / kMicrowatts;
  };
  const double default_value = watts(files.default_value);
  return SettingState{.value = WattsValue(TRY(ReadControlNumber(files.limit)) / kMicrowatts),
                      .default_value = default_value > 0 ? WattsValue(default_value) : "",
                      .min = watts(files.min),
                      .max = watts(files.max)};
}

Result<> CardControls::Apply(const Identity& gpu, const Instruction& instruction) {
  const Card card = TRY(Find(gpu));
  const bool use_default = instruction.value == kDefaultValue;
  if (instruction.action == Action::kReset) return Reset(card);
  if (instruction.action == Action::kClocks) {
    const SettingState range = TRY(ReadClocks(card));
    return SetClocks(card, instruction, use_default ? range.min : instruction.low,
                     use_default ? range.max : instruction.high);
  }
  const PowerFiles files = PowerFilesOf(card);
  return WriteControlFile(
      files.limit, fmt::format("{:.0f}", use_default ? TRY(ReadControlNumber(files.default_value))
                                                     : instruction.high * kMicrowatts));
}

Result<Card> CardControls::Find(const Identity& gpu) const {
  for (Card& card : ListCards(sysroot_, vendor_)) {
    if (card.pci_address == gpu.pci_address && card.pci_id == gpu.pci_id) return std::move(card);
  }
  return Fail(ErrorCode::kGpuUnavailable, "the kernel no longer lists the card");
}

Result<std::string> ReadControlFile(const std::string& path) {
  const SystemResult<std::string> text = ReadText(path);
  if (!text) return FailForErrno(text.error(), path);
  return *text;
}

Result<std::string> TriggerByReading(const std::string& path) {
  const SystemResult<std::string> text = ReadOnce(path);
  if (!text) return FailForErrno(text.error(), path);
  return *text;
}

Result<double> ReadControlNumber(const std::string& path) {
  const auto number = ParseNumber(TRY(ReadControlFile(path)));
  if (!number) return Fail(ErrorCode::kFailed, path + " does not hold a number");
  return *number;
}

Result<> WriteControlFile(const std::string& path, std::string_view text) {
  if (const SystemResult<> written = WriteText(path, text); !written)
    return FailForErrno(written.error(), path);
  return {};
}

}  // namespace gpuward::probe::drm
