#include "sim/values.h"

#include <charconv>

#include "base/text.h"

namespace gpuward::sim {

Result<std::size_t> Choose(std::string_view word, std::span<const std::string_view> words) {
  const auto found = std::ranges::find(words, Lower(Trim(word)));
  if (found != words.end()) return found - words.begin();
  return Refuse(
      fmt::format("{} is not known; the nearest is \"{}\"", Quoted(word), Nearest(word, words)),
      "all are " + Join(words, ", "));
}

Result<double> ParseQuantity(std::string_view text) {
  constexpr double kLargest = 1e18;
  struct Suffix {
    std::string_view text;
    double times;
    double per = 1;
  };
  constexpr auto kSuffixes = std::to_array<Suffix>(
      {{"%", 1, 100}, {"kib", 0x1p10}, {"mib", 0x1p20}, {"gib", 0x1p30}, {"mhz", 1e6}, {"", 1}});

  const std::string lower = Lower(Trim(text));
  if (std::uint32_t bits = 0; lower.starts_with("0x") && lower.size() > 2) {
    const auto parsed = std::from_chars(lower.data() + 2, lower.data() + lower.size(), bits, 16);
    if (parsed.ec == std::errc{} && *parsed.ptr == '\0') return bits;
  }
  const Suffix& suffix =
      *std::ranges::find_if(kSuffixes, [&](auto& s) { return lower.ends_with(s.text); });
  const auto number = ParseNumber(lower.substr(0, lower.size() - suffix.text.size()));
  if (!number || *number < 0 || *number * suffix.times > kLargest) {
    return Refuse(Quoted(text) + " is not a quantity", "write it like 0.5, 50%, 40GiB or 1980MHz");
  }
  return *number * suffix.times / suffix.per;
}

Result<Value> ParseValue(std::string_view text) {
  using nvml::Return;
  struct Named {
    std::string_view word;
    Value value;
  };
  constexpr auto kNamed = std::to_array<Named>({
      {"not_supported", {Return::kNotSupported}},
      {"not_permitted", {Return::kNoPermission}},
      {"error", {Return::kUnknown}},
      {"default", {Return::kSuccess, 0, 0}},
      {"exclusive_thread", {Return::kSuccess, 1, 1}},
      {"prohibited", {Return::kSuccess, 2, 2}},
      {"exclusive_process", {Return::kSuccess, 3, 3}},
  });
  const auto* named = std::ranges::find(kNamed, Lower(Trim(text)), &Named::word);
  if (named != kNamed.end()) return named->value;

  const std::size_t dots = text.find("..");
  const double idle = TRY(ParseQuantity(text.substr(0, dots)));
  const double busy =
      dots == std::string_view::npos ? idle : TRY(ParseQuantity(text.substr(dots + 2)));
  return Value{Return::kSuccess, idle, busy};
}

Result<Calls> ParseCalls(std::string_view name) {
  Calls calls{};
  for (std::size_t i = 0; i < calls.size(); ++i) {
    const std::string_view known = kCallNames[i];
    calls[i] = name == "all" || name == known || name == known.substr(0, known.find("_v"));
  }
  if (calls != Calls{}) return calls;
  return Refuse(fmt::format("{} is not a function of the stand-in; the nearest is {}", Quoted(name),
                            Nearest(name, kCallNames)));
}

}  // namespace gpuward::sim
