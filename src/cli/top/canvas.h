// A grid of cells, which is all that the views draw on. What falls outside it is cut off.
#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace gpuward::cli::top {

enum class Colour : std::uint8_t { kPlain, kGrey, kGreen, kYellow, kRed, kCyan, kBlue, kMagenta };

struct Style {
  Colour colour = Colour::kPlain;
  bool bold = false;
  bool reverse = false;

  bool operator==(const Style&) const = default;
};

inline constexpr Style kFaint{Colour::kGrey};
inline constexpr Style kStrong{.bold = true};
inline constexpr Style kAccent{Colour::kCyan, true};
inline constexpr Style kChosen{Colour::kCyan, false, true};

struct Glyph {
  char32_t character = ' ';  ///< 0 in the second cell of a wide one.
  char32_t mark = 0;         ///< A combining one.
  Style style = {};

  bool operator==(const Glyph&) const = default;
};

struct Size {
  int width = 0;
  int height = 0;

  bool operator==(const Size&) const = default;
};

struct Area {
  int Right() const { return x + width; }
  /// Splits off as many of these lines as there are.
  Area TakeTop(int lines);

  int x = 0;
  int y = 0;
  int width = 0;
  int height = 1;
};

class Canvas {
 public:
  Canvas() = default;
  /// Without `unicode` it only ever holds ASCII.
  Canvas(Size size, bool unicode);

  Size Extent() const { return size_; }
  bool Unicode() const { return unicode_; }
  char32_t Either(char32_t fine, char32_t ascii) const { return unicode_ ? fine : ascii; }

  /// A character of our own, one cell wide.
  void Put(int x, int y, char32_t character, Style style = {});
  void Fill(Area area, char32_t character = ' ', Style style = {});

  /// Any bytes, as text, on the area's first line. Gives the column after them.
  int Write(Area area, std::string_view text, Style style = {});
  /// Likewise at the area's right edge. Gives the column that they start in.
  int WriteRight(Area area, std::string_view text, Style style = {});

  /// A line across the area, with a title at its left end and a note at its right.
  void Rule(Area area, std::string_view title, std::string_view note = {});

  std::span<const Glyph> Row(int y) const;
  /// Every line, in UTF-8 and without styles.
  std::string Text() const;

 private:
  /// Null outside the grid.
  Glyph* At(int x, int y);

  Size size_;
  bool unicode_ = false;
  std::vector<Glyph> glyphs_;
};

/// How many cells `Canvas::Write` would like for these bytes.
int WidthOf(std::string_view text);

/// Any bytes as printable lines of at most `width` cells.
std::vector<std::string> Wrapped(std::string_view text, int width);

}  // namespace gpuward::cli::top
