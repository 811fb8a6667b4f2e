#include "probe/drm/controls.h"

#include "base/text.h"
#include "probe/drm/kernel.h"

namespace gpuward::probe::drm {
namespace {

constexpr double kMicrowatts = 1e6;

std::unexpected<Objection> Failed(int error, const std::string& path) {
  if (error == ENOENT || error == EOPNOTSUPP) return Deny(Denial::kNotSupported, "");
  const std::string message = FailWithCode(error, path).error().message;
  if (error != EACCES && error != EROFS) return Deny(Denial::kFailed, message);
  return Deny(Denial::kNotPermitted, message, "run the agent as root, with /sys writable");
}

}  // namespace

Knob CardControls::Read(const Identity& gpu, const Order& order) {
  const Checked<Knob> knob = ReadKnob(gpu, order);
  return knob ? *knob : Knob{knob.error()};
}

Checked<Knob> CardControls::ReadKnob(const Identity& gpu, const Order& order) {
  const Card card = TRY(Find(gpu));
  if (order.action == Action::kClocks) return ReadClocks(card);
  if (order.action == Action::kReset) return ReadReset(card);
  if (order.action != Action::kPowerLimit) return Deny(Denial::kNotSupported, "");
  const PowerFiles files = PowerFilesOf(card);
  const auto watts = [](const std::string& path) {
    return GetNumber(path).value_or(0) / kMicrowatts;
  };
  const double usual = watts(files.usual);
  return Knob{.value = WattsValue(TRY(GetNumber(files.limit)) / kMicrowatts),
              .usual = usual > 0 ? WattsValue(usual) : "",
              .least = watts(files.least),
              .most = watts(files.most)};
}

Checked<> CardControls::Apply(const Identity& gpu, const Order& order) {
  const Card card = TRY(Find(gpu));
  const bool usual = order.value == kUsual;
  if (order.action == Action::kReset) return Reset(card);
  if (order.action == Action::kClocks) {
    const Knob range = TRY(ReadClocks(card));
    return SetClocks(card, order, usual ? range.least : order.low, usual ? range.most : order.high);
  }
  const PowerFiles files = PowerFilesOf(card);
  return Put(files.limit,
             fmt::format("{:.0f}", usual ? TRY(GetNumber(files.usual)) : order.high * kMicrowatts));
}

Checked<Card> CardControls::Find(const Identity& gpu) const {
  for (Card& card : ListCards(sysroot_, vendor_)) {
    if (card.pci_address == gpu.pci_address && card.pci_id == gpu.pci_id) return std::move(card);
  }
  return Deny(Denial::kGpuUnavailable, "the kernel no longer lists the card");
}

Checked<std::string> Get(const std::string& path) {
  const Outcome<std::string> text = ReadText(path);
  if (!text) return Failed(text.error(), path);
  return *text;
}

Checked<std::string> Trigger(const std::string& path) {
  const Outcome<std::string> text = ReadOnce(path);
  if (!text) return Failed(text.error(), path);
  return *text;
}

Checked<double> GetNumber(const std::string& path) {
  const auto number = ParseNumber(TRY(Get(path)));
  if (!number) return Deny(Denial::kFailed, path + " holds no number");
  return *number;
}

Checked<> Put(const std::string& path, std::string_view text) {
  if (const Outcome<> written = WriteText(path, text); !written)
    return Failed(written.error(), path);
  return {};
}

}  // namespace gpuward::probe::drm
