// Converts between an enum's values and the names that JSON, labels and config files use for them.
// An enum whose values count up from 0 opts in with a `WordsOf` overload that lists their names:
//
//   enum class Color { kRed, kGreen };
//   constexpr auto WordsOf(Color) { return Words("red", "green"); }
#pragma once

#include <array>
#include <optional>
#include <string_view>

namespace gpuward {

/// Makes an array of string views from string literals.
template <typename... Literals>
constexpr auto Words(Literals... literals) {
  return std::array<std::string_view, sizeof...(Literals)>{literals...};
}

template <typename Enum>
inline constexpr auto kWords = WordsOf(Enum{});

template <typename Enum>
constexpr std::string_view Word(Enum value) {
  return kWords<Enum>[static_cast<std::size_t>(value)];
}

template <typename Enum>
constexpr std::optional<Enum> FromWord(std::string_view word) {
  for (std::size_t i = 0; i < kWords<Enum>.size(); ++i) {
    if (kWords<Enum>[i] == word) return static_cast<Enum>(i);
  }
  return std::nullopt;
}

/// An array of all the enum's values, in order.
template <typename Enum>
inline constexpr auto kAll = [] {
  std::array<Enum, kWords<Enum>.size()> values{};
  for (std::size_t i = 0; i < values.size(); ++i) values[i] = static_cast<Enum>(i);
  return values;
}();

}  // namespace gpuward
