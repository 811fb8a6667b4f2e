#include "base/text/quantity.h"

#include <algorithm>
#include <array>

#include "base/text/strings.h"

namespace gpuward {
namespace {

constexpr double kMaxQuantity = 1e18;

struct Suffix {
  std::string_view text;
  std::string_view unit;
  double multiplier = 1;
  double divisor = 1;
};

// The first suffix that matches is used, so "kw" must come before "w".
constexpr auto kSuffixes = std::to_array<Suffix>({
    {"%", "ratio", 1, 100},
    {"kib", "bytes", 0x1p10},
    {"mib", "bytes", 0x1p20},
    {"gib", "bytes", 0x1p30},
    {"tib", "bytes", 0x1p40},
    {"kb", "bytes", 1e3},
    {"mb", "bytes", 1e6},
    {"gb", "bytes", 1e9},
    {"tb", "bytes", 1e12},
    {"mhz", "hertz", 1e6},
    {"ghz", "hertz", 1e9},
    {"kw", "watts", 1e3},
    {"w", "watts"},
    {"°c", "celsius"},
    {"c", "celsius"},
    {"", ""},
});

}  // namespace

Result<Quantity> ParseQuantity(std::string_view text) {
  const std::string lower = Lower(Trim(text));
  if (const auto bits = ParseUnsigned(lower, 16); lower.starts_with("0x") && bits) {
    return Quantity{static_cast<double>(*bits), ""};
  }
  const Suffix& suffix =
      *std::ranges::find_if(kSuffixes, [&](const Suffix& s) { return lower.ends_with(s.text); });
  const auto number = ParseNumber(lower.substr(0, lower.size() - suffix.text.size()));
  if (!number || *number < 0)
    return BadInput(Quoted(text) + " is not a quantity",
                    "write it like 0.5, 50%, 40GiB or 1980MHz");
  if (*number * suffix.multiplier > kMaxQuantity)
    return BadInput(fmt::format("{} is larger than the limit of {}", Quoted(text), kMaxQuantity));
  return Quantity{*number * suffix.multiplier / suffix.divisor, suffix.unit};
}

}  // namespace gpuward
