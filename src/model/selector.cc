#include "model/selector.h"

#include <fnmatch.h>

#include <algorithm>
#include <cctype>
#include <charconv>

#include <fmt/core.h>

#include "base/text/strings.h"

namespace gpuward {
namespace {

using By = Selector::By;

constexpr std::size_t kMaxSelectorLength = 256;
constexpr std::size_t kUuidLength = 40;
constexpr std::size_t kMinUuidPrefixLength = 12;

std::optional<unsigned> ParseDigits(std::string_view digits, int base, std::size_t max_length) {
  unsigned number = 0;
  const auto [end, error] = std::from_chars(digits.begin(), digits.end(), number, base);
  if (error != std::errc{} || end != digits.end() || digits.size() > max_length)
    return std::nullopt;
  return number;
}

bool ParseRange(std::string_view text, Selector& selector) {
  const std::size_t dash = text.find('-');
  const auto first = ParseDigits(Trim(text.substr(0, dash)), 10, 9);
  const auto last =
      dash == std::string_view::npos ? first : ParseDigits(Trim(text.substr(dash + 1)), 10, 9);
  if (!first || !last) return false;
  selector.by = By::kIndex;
  selector.first = static_cast<int>(*first);
  selector.last = static_cast<int>(*last);
  return true;
}

bool ParseUuid(const std::string& text, Selector& selector) {
  const bool prefixed = text.starts_with("gpu-") || text.starts_with("mig-");
  const bool bare = text.size() == kUuidLength - 4 && ParseDigits(text.substr(0, 8), 16, 8);
  const bool has_valid_characters = std::ranges::all_of(
      text, [](unsigned char c) { return std::isalnum(c) != 0 || c == '-' || c == '/'; });
  // A user who writes "GPU-0" means an index. Read as a UUID, it would silently match nothing.
  const bool looks_like_index =
      prefixed && (text.size() == 4 || ParseDigits(text.substr(4), 10, 3));
  if (!(prefixed || bare) || !has_valid_characters || looks_like_index) return false;
  selector.by = By::kUuid;
  selector.value = prefixed ? text : "gpu-" + text;
  return true;
}

bool ParseWithColon(std::string_view text, Selector& selector) {
  const std::size_t colon = text.find(':');
  if (colon == std::string_view::npos) return false;
  const std::string_view head = Trim(text.substr(0, colon));
  const std::string_view tail = Trim(text.substr(colon + 1));

  selector.vendor = ParseEnum<Vendor>(head);
  if (selector.vendor) {
    selector.by = By::kVendor;
    return tail == "*" || ParseRange(tail, selector);
  }
  if (head == "name") {
    selector.by = By::kName;
    selector.value = tail;
  } else if (head.size() == 4 && tail.size() == 4 && ParseDigits(head, 16, 4) &&
             ParseDigits(tail, 16, 4)) {
    selector.by = By::kPciId;
    selector.value = fmt::format("{}:{}", head, tail);
  } else {
    selector.by = By::kPciAddress;
    selector.value = CanonicalPciAddress(text).value_or("");
  }
  return !selector.value.empty();
}

Result<Selector> ParseSelector(std::string_view original) {
  const auto refuse = [&](std::string_view cause) {
    return Fail(ErrorCode::kBadSelector, fmt::format("\"{}\" {}", original.substr(0, 80), cause));
  };
  if (original.empty()) return Fail(ErrorCode::kBadSelector, "a selector is empty");
  if (original.size() > kMaxSelectorLength)
    return refuse(fmt::format("is too long: a selector may have {} bytes", kMaxSelectorLength));

  const std::string text = Lower(original);
  Selector selector{.text = std::string(original)};
  if (text == "visible") {
    selector.by = By::kVisible;
  } else if (text != "all" && !ParseRange(text, selector) && !ParseUuid(text, selector) &&
             !ParseWithColon(text, selector)) {
    return refuse("is not a GPU selector");
  }
  if (selector.first > selector.last) return refuse("is a range whose start is above its end");
  if (selector.last > kMaxGpuIndex) {
    return refuse(fmt::format("is above the largest index, {}", kMaxGpuIndex));
  }
  return selector;
}

}  // namespace

Result<std::vector<Selector>> ParseSelectors(std::string_view text) {
  std::vector<Selector> selectors;
  for (const std::string_view item : Split(text, ','))
    selectors.push_back(TRY(ParseSelector(Trim(item))));
  return selectors;
}

bool MatchesUuid(const Selector& selector, std::string_view uuid) {
  if (selector.by != By::kUuid) return false;
  const bool may_abbreviate =
      uuid.size() == kUuidLength && selector.value.size() >= kMinUuidPrefixLength;
  return Lower(may_abbreviate ? uuid.substr(0, selector.value.size()) : uuid) == selector.value;
}

bool Matches(const Selector& selector, const Gpu& gpu) {
  if (selector.vendor && selector.vendor != gpu.vendor) return false;
  switch (selector.by) {
    case By::kAll:
    case By::kVendor:
      return true;
    case By::kIndex: {
      const std::optional<int> number = selector.vendor ? gpu.ordinal : gpu.index;
      return number && *number >= selector.first && *number <= selector.last;
    }
    case By::kUuid:
      return MatchesUuid(selector, gpu.identity.uuid);
    case By::kPciAddress:
      return selector.value == gpu.identity.pci_address;
    case By::kPciId:
      return selector.value == gpu.identity.pci_id;
    case By::kName:
      return GlobMatches(selector.value, gpu.identity.name);
    case By::kVisible:
      break;
  }
  return false;
}

Result<> CheckEachMatches(std::span<const Selector> selectors, std::span<const Gpu> gpus) {
  for (const Selector& selector : selectors) {
    const bool found = std::ranges::any_of(gpus, [&](const Gpu& gpu) {
      return Matches(selector, gpu) ||
             std::ranges::any_of(gpu.sample.partitions, [&](const Partition& partition) {
               return MatchesUuid(selector, partition.uuid);
             });
    });
    if (!found && selector.by != By::kAll) {
      return Fail(ErrorCode::kUnknownGpu, fmt::format("no GPU matches \"{}\"", selector.text));
    }
  }
  return {};
}

std::vector<Gpu> SelectGpus(std::vector<Gpu> gpus, std::span<const Selector> selectors) {
  std::vector<Gpu> selected;
  for (Gpu& gpu : gpus) {
    if (std::ranges::none_of(selectors, [&](const Selector& s) { return Matches(s, gpu); })) {
      const auto unnamed = [&](const std::string& uuid) {
        return std::ranges::none_of(selectors,
                                    [&](const Selector& s) { return MatchesUuid(s, uuid); });
      };
      std::erase_if(gpu.sample.partitions, [&](const Partition& p) { return unnamed(p.uuid); });
      std::erase_if(gpu.sample.processes,
                    [&](const Process& p) { return unnamed(p.partition_uuid); });
      if (gpu.sample.partitions.empty()) continue;
    }
    selected.push_back(std::move(gpu));
  }
  return selected;
}

std::optional<std::string> CanonicalPciAddress(std::string_view text) {
  const auto take_last = [&](char separator, std::size_t max_length) {
    const std::size_t at = text.rfind(separator);
    const auto number = ParseDigits(text.substr(at + 1), 16, max_length);
    text = text.substr(0, at == std::string_view::npos ? 0 : at);
    return number;
  };
  if (text.starts_with(':')) return std::nullopt;
  const auto function = take_last('.', 1);
  const auto device = take_last(':', 2);
  const auto bus = take_last(':', 2);
  const auto domain = text.empty() ? 0U : ParseDigits(text, 16, 8);
  if (!function || !device || !bus || !domain || *function > 7 || *device > 0x1f) {
    return std::nullopt;
  }
  return fmt::format("{:04x}:{:02x}:{:02x}.{}", *domain, *bus, *device, *function);
}

bool GlobMatches(const std::string& glob, const std::string& text) {
  return fnmatch(glob.c_str(), text.c_str(), FNM_CASEFOLD) == 0;
}

}  // namespace gpuward
