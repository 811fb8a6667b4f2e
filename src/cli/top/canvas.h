// The grid of terminal cells on which `top` draws a frame. Whatever falls outside the grid is
// clipped. It does no I/O: `Display` puts a finished canvas on the terminal.
#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace gpuward::cli::top {

enum class Colour : std::uint8_t { kPlain, kGrey, kGreen, kYellow, kRed, kCyan, kBlue, kMagenta };

struct GlyphStyle {
  Colour colour = Colour::kPlain;
  bool bold = false;
  bool reverse = false;

  bool operator==(const GlyphStyle&) const = default;
};

inline constexpr GlyphStyle kFaint{Colour::kGrey};
inline constexpr GlyphStyle kStrong{.bold = true};
inline constexpr GlyphStyle kAccent{Colour::kCyan, true};
inline constexpr GlyphStyle kSelected{Colour::kCyan, false, true};

/// The content of one terminal cell.
struct Glyph {
  char32_t character = ' ';  ///< This is 0 in the second cell of a wide character.
  char32_t mark = 0;         ///< A combining character, or 0.
  GlyphStyle style = {};

  bool operator==(const Glyph&) const = default;
};

struct Dimensions {
  int width = 0;
  int height = 0;

  bool operator==(const Dimensions&) const = default;
};

/// A rectangle of cells. It is one line high by default.
struct Area {
  int Right() const { return x + width; }
  /// Removes up to `lines` lines from the top of this area, and returns them.
  Area TakeTop(int lines);

  int x = 0;
  int y = 0;
  int width = 0;
  int height = 1;
};

class Canvas {
 public:
  Canvas() = default;
  /// Without `unicode`, the canvas holds only ASCII.
  Canvas(Dimensions size, bool unicode);

  Dimensions GetSize() const { return size_; }
  bool Unicode() const { return unicode_; }
  char32_t UnicodeOr(char32_t unicode, char32_t ascii) const { return unicode_ ? unicode : ascii; }

  /// Draws a trusted character that is one cell wide. Use `Write` for text from outside.
  void Put(int x, int y, char32_t character, GlyphStyle style = {});
  void Fill(Area area, char32_t character = ' ', GlyphStyle style = {});

  /// Escapes `text`, and writes it on the area's first line. Returns the column after the text.
  int Write(Area area, std::string_view text, GlyphStyle style = {});
  /// Works like `Write`, but aligns the text right. Returns the column in which the text starts.
  int WriteRight(Area area, std::string_view text, GlyphStyle style = {});

  /// Draws a horizontal line, with a title at its left end and a note at its right end.
  void DrawRule(Area area, std::string_view title, std::string_view note = {});

  std::span<const Glyph> Row(int y) const;
  /// Returns all lines in UTF-8, without styles.
  std::string Text() const;

 private:
  /// Returns null outside the grid.
  Glyph* At(int x, int y);

  Dimensions size_;
  bool unicode_ = false;
  std::vector<Glyph> glyphs_;
};

/// Returns how many cells `Canvas::Write` needs for the whole text.
int WidthOf(std::string_view text);

/// Escapes `text`, and breaks it into lines of at most `width` cells.
std::vector<std::string> Wrapped(std::string_view text, int width);

}  // namespace gpuward::cli::top
