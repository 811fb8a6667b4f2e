#include "kube/offer/offer.h"

#include <algorithm>

#include <fmt/core.h>

#include "base/text/strings.h"

namespace gpuward::kube {
namespace {

template <typename Item>
void AddNew(std::vector<Item>& items, const std::vector<Item>& more) {
  for (const Item& item : more) {
    if (std::ranges::find(items, item) == items.end()) items.push_back(item);
  }
}

constexpr std::string_view kDigits =
    "0123456789ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz";

std::optional<std::int64_t> ParseShortId(std::string_view id) {
  constexpr std::size_t kMaxLength = 4;
  if (id.empty() || id.size() > kMaxLength ||
      id.find_first_not_of(kDigits) != std::string_view::npos)
    return std::nullopt;
  std::size_t number = 0;
  for (const char digit : id) number = number * kDigits.size() + kDigits.find(digit);
  return number;
}

std::string ShortId(std::size_t number) {
  const char last = kDigits[number % kDigits.size()];
  return number < kDigits.size() ? std::string(1, last) : ShortId(number / kDigits.size()) + last;
}

}  // namespace

void ContainerEdits::Add(const ContainerEdits& other) {
  AddNew(devices, other.devices);
  AddNew(mounts, other.mounts);
  AddNew(cdi_devices, other.cdi_devices);
  annotations.insert(other.annotations.begin(), other.annotations.end());
  for (const auto& [name, value] : other.environment) {
    std::string& list = environment[name];
    if (std::ranges::count(Split(list, ','), value) == 0) list += (list.empty() ? "" : ",") + value;
  }
}

std::string OfferedDevice::IdOf(int replica) const {
  if (id_style == IdStyle::kShort) return ShortId(replica);
  if (id_style == IdStyle::kNumbered) return fmt::format("{}-{}", id, replica);
  return replicas == 1 ? id : fmt::format("{}::{}", id, replica);
}

bool OfferedDevice::Has(std::string_view device_id) const {
  if (!device_id.starts_with(id)) return false;
  const auto replica =
      device_id == id ? 0 : ParseInteger(device_id.substr(device_id.find_last_of("-:") + 1));
  return replica >= 0 && replica < replicas && IdOf(static_cast<int>(*replica)) == device_id;
}

void AddToRanges(IdRanges& ranges, std::string_view device_id) {
  const std::size_t dash = device_id.rfind('-');
  const bool is_short = dash == std::string_view::npos;
  const auto number = is_short ? ParseShortId(device_id) : ParseInteger(device_id.substr(dash + 1));
  if (!number || *number >= kMaxIdsInRange) return;
  int& count = ranges[std::string(device_id.substr(0, is_short ? 0 : dash))];
  count = std::max(count, static_cast<int>(*number) + 1);
}

const OfferedDevice* OfferedResource::Find(std::string_view device_id) const {
  const auto offered =
      std::ranges::find_if(devices, [&](const OfferedDevice& l) { return l.Has(device_id); });
  return offered == devices.end() ? nullptr : &*offered;
}

}  // namespace gpuward::kube
