#include "model/notification_target.h"

#include <algorithm>

#include "base/text/strings.h"
#include "model/host_list.h"

namespace gpuward {
namespace {

constexpr std::size_t kMaxNameBytes = 64;
constexpr std::size_t kMaxUrlBytes = 2048;

}  // namespace

std::vector<NotificationKind> DefaultNotificationKinds() {
  std::vector kinds(kAllValues<NotificationKind>.begin(), kAllValues<NotificationKind>.end());
  std::erase(kinds, NotificationKind::kWarning);
  return kinds;
}

Result<> CheckTargetName(std::string_view name) {
  if (IsNodeName(name) && name.size() <= kMaxNameBytes) return {};
  return BadInput(fmt::format(
      "a target's name has up to {} letters, digits, dots, dashes and underscores, and is not all",
      kMaxNameBytes));
}

Result<> CheckTargetUrl(std::string_view url) {
  const std::size_t scheme_end = url.find("://");
  const std::string scheme = Lower(url.substr(0, scheme_end));
  if (scheme_end == std::string_view::npos || (scheme != "http" && scheme != "https"))
    return BadInput("the URL must start with https:// or http://");
  const std::string_view rest = url.substr(scheme_end + 3);
  if (rest.empty() || std::string_view("/?#:").contains(rest.front()))
    return BadInput("the URL names no host");
  if (!std::ranges::all_of(url, [](char c) { return c > ' ' && c <= '~'; })) {
    return BadInput("the URL has a space, a second line or a character outside ASCII",
                    "give one URL and nothing else, and percent-encode such characters");
  }
  if (url.size() > kMaxUrlBytes)
    return BadInput(fmt::format("the URL is longer than {} bytes", kMaxUrlBytes));
  return {};
}

Result<> CheckUrlFileName(std::string_view path) {
  if (!path.contains("://")) return {};
  return BadInput("this is a URL, and not the name of a file",
                  "the URL is a secret, so put it in a file that others cannot read");
}

Result<> CheckNotificationKinds(std::span<const NotificationKind> kinds) {
  using enum NotificationKind;
  const auto is_fault = [](NotificationKind kind) { return kind != kRecovery && kind != kRepair; };
  if (kinds.empty()) return BadInput("the list is empty, so nothing would ever be sent");
  if (std::ranges::count(kinds, kRecovery) > 0 && std::ranges::none_of(kinds, is_fault)) {
    return BadInput("recovery tells when the other faults in the list end, but the list has none",
                    "add a kind such as gpu_failed or node_down");
  }
  return {};
}

}  // namespace gpuward
