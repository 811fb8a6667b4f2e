#include "sim/values.h"

#include "base/text/quantity.h"
#include "base/text/strings.h"

namespace gpuward::sim {

Result<std::size_t> ParseChoice(std::string_view word, std::span<const std::string_view> words) {
  const auto found = std::ranges::find(words, Lower(Trim(word)));
  if (found != words.end()) return found - words.begin();
  return BadInput(fmt::format("{} is not known; the nearest is \"{}\"", Quoted(word),
                              ClosestMatch(word, words)),
                  "the valid values are " + Join(words, ", "));
}

Result<SimValue> ParseValue(std::string_view key, std::string_view text) {
  using nvml::Return;
  struct Named {
    std::string_view word;
    SimValue value;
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
  const auto parse = [&](std::string_view number) -> Result<double> {
    const bool is_negative = key.ends_with("margin_celsius") && Trim(number).starts_with('-');
    return is_negative ? -TRY(ParseQuantity(Trim(number).substr(1))).value
                       : TRY(ParseQuantity(number)).value;
  };
  const double idle = TRY(parse(text.substr(0, dots)));
  const double busy = dots == std::string_view::npos ? idle : TRY(parse(text.substr(dots + 2)));
  return SimValue{Return::kSuccess, idle, busy};
}

Result<CallSet> ParseCalls(std::string_view name) {
  CallSet calls{};
  for (std::size_t i = 0; i < calls.size(); ++i) {
    const std::string_view known = kCallNames[i];
    calls[i] = (name == "all" && known.starts_with("nvml")) || name == known ||
               name == known.substr(0, known.find("_v"));
  }
  if (calls != CallSet{}) return calls;
  return BadInput(fmt::format("{} is not a function of the stand-in; the nearest is {}",
                              Quoted(name), ClosestMatch(name, kCallNames)));
}

}  // namespace gpuward::sim
