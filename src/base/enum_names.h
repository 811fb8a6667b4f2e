// Converts between an enum's values and the names that JSON, labels and config files use for them.
// An enum whose values count up from 0 opts in with an `EnumNamesOf` overload that lists their
// names:
//
//   enum class Color { kRed, kGreen };
//   constexpr auto EnumNamesOf(Color) { return NameList("red", "green"); }
#pragma once

#include <array>
#include <optional>
#include <string_view>

namespace gpuward {

/// Makes an array of string views from string literals.
template <typename... Literals>
constexpr auto NameList(Literals... literals) {
  return std::array<std::string_view, sizeof...(Literals)>{literals...};
}

template <typename Enum>
inline constexpr auto kEnumNames = EnumNamesOf(Enum{});

template <typename Enum>
constexpr std::string_view EnumName(Enum value) {
  return kEnumNames<Enum>[static_cast<std::size_t>(value)];
}

template <typename Enum>
constexpr std::optional<Enum> ParseEnum(std::string_view spelling) {
  for (std::size_t i = 0; i < kEnumNames<Enum>.size(); ++i) {
    if (kEnumNames<Enum>[i] == spelling) return static_cast<Enum>(i);
  }
  return std::nullopt;
}

/// An array of all the enum's values, in order.
template <typename Enum>
inline constexpr auto kAllValues = [] {
  std::array<Enum, kEnumNames<Enum>.size()> values{};
  for (std::size_t i = 0; i < values.size(); ++i) values[i] = static_cast<Enum>(i);
  return values;
}();

}  // namespace gpuward
