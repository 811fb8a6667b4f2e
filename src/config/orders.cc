#include "config/orders.h"

#include <algorithm>
#include <cmath>

#include "base/quantity.h"
#include "base/text.h"

namespace gpuward::config {
namespace {

constexpr double kMostWatts = 10'000;
constexpr double kMostMegahertz = 10'000;
constexpr std::size_t kMostInstances = 8;
constexpr std::size_t kLongestProfile = 32;

std::unexpected<Objection> Bad(const Order& order, std::string_view is_not, std::string cure) {
  return Deny(Denial::kOutOfRange,
              fmt::format("{}: {} is not {}", Word(order.action), Quoted(order.value), is_not),
              std::move(cure));
}

bool IsAmong(std::string_view word, std::string_view words) {
  return std::ranges::count(Split(words, ' '), word) > 0;
}

Checked<Order> CheckSwitch(const Order& order, std::string_view text) {
  const bool on = IsAmong(text, "on 1 true yes enable enabled");
  if (!on && !IsAmong(text, "off 0 false no disable disabled")) return Bad(order, "on or off", "");
  return Order{order.action, std::string(SwitchValue(on))};
}

// No numbers: NVML and dcgmi number the modes differently.
Checked<Order> CheckMode(const Order& order, std::string text) {
  std::ranges::replace(text, '-', '_');
  if (IsAmong(text, "default exclusive_process prohibited exclusive_thread"))
    return Order{order.action, text};
  if (text == "shared") return Order{order.action, "default"};
  return Bad(order, "a compute mode", "write default, exclusive_process or prohibited");
}

Checked<Order> CheckWatts(const Order& order, std::string_view text) {
  const Quantity power = ParseQuantity(text).value_or(Quantity{});
  const double watts = std::round(power.value);
  if (watts < 1 || watts > kMostWatts || (!power.unit.empty() && power.unit != "watts"))
    return Bad(order, fmt::format("a power from 1 to {} W", kMostWatts),
               "write it like 300W, or default");
  return Order{order.action, WattsValue(watts), watts, watts};
}

/// One frequency or two. The first of two may leave its unit to the second.
Checked<Order> CheckClocks(const Order& order, std::string text) {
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
  if (ends.size() > 2 || low < 1 || low > high || high > kMostMegahertz)
    return Bad(order, fmt::format("a clock or a rising range from 1 to {} MHz", kMostMegahertz),
               "write it like 1410MHz, 900-1410MHz or default");
  return Order{order.action, ClocksValue(low, high), low, high};
}

Checked<Order> CheckProfiles(const Order& order, std::string text) {
  std::ranges::replace_if(text, [](unsigned char c) { return c <= ' '; }, ',');
  std::vector<std::string_view> names = Split(text, ',');
  std::erase(names, "");
  if (names.empty() || names.size() > kMostInstances ||
      std::ranges::max(names, {}, &std::string_view::size).size() > kLongestProfile) {
    return Bad(
        order,
        fmt::format("1 to {} profiles of up to {} bytes each", kMostInstances, kLongestProfile),
        "`gpuward mig profiles` lists them");
  }
  return Order{order.action, Join(names, ",")};
}

}  // namespace

Checked<Order> CheckOrder(const Order& written) {
  using enum Action;
  const std::string text = Lower(Trim(written.value));
  switch (written.action) {
    case kPersistence:
    case kEcc:
    case kMig:
      return CheckSwitch(written, text);
    case kPowerLimit:
    case kClocks:
      if (text == kUsual) return Order{written.action, text};
      return written.action == kClocks ? CheckClocks(written, text) : CheckWatts(written, text);
    case kComputeMode:
      return CheckMode(written, text);
    case kClearEcc:
      if (IsAmong(text, "volatile aggregate")) return Order{kClearEcc, text};
      return Bad(written, "volatile or aggregate", "");
    case kMigCreate:
      return CheckProfiles(written, text);
    default:
      return Order{written.action};
  }
}

Checked<std::vector<Order>> CheckOrders(const std::vector<Order>& written) {
  if (written.empty()) {
    return Deny(
        Denial::kNoAction, "no action is given",
        "give a setting such as --power-limit, or for ECC counts --volatile or --aggregate");
  }
  std::vector<Order> orders;
  for (const Order& order : written) {
    if (!IsForNodes(order.action) || (written.size() > 1 && order.action > Action::kClearEcc)) {
      return Deny(Denial::kOutOfRange,
                  fmt::format("{} cannot be part of this command", Word(order.action)));
    }
    orders.push_back(TRY(CheckOrder(order)));
  }
  if (std::ranges::count(orders, Word(ComputeMode::kExclusiveThread), &Order::value) > 0) {
    return Deny(Denial::kNotSupported, "NVIDIA's drivers have dropped the mode exclusive_thread",
                "use exclusive_process");
  }
  const auto is_mode = [](const Order& o) {
    return o.action == Action::kComputeMode && o.value != kUsual;
  };
  if (std::ranges::any_of(orders, is_mode) &&
      std::ranges::count(orders, Order{Action::kMig, std::string(SwitchValue(true))}) > 0)
    return Deny(Denial::kNotSupported, "a GPU with MIG on has no compute mode");
  std::ranges::sort(orders, {}, &Order::action);
  return orders;
}

}  // namespace gpuward::config
