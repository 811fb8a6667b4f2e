#include "cli/top/canvas.h"

#include <algorithm>

#include "base/text/strings.h"
#include "base/text/unicode.h"
#include "cli/render/terminal.h"

namespace gpuward::cli::top {

Area Area::TakeTop(int lines) {
  const Area top{x, y, width, std::clamp(lines, 0, std::max(height, 0))};
  y += top.height;
  height -= top.height;
  return top;
}

Canvas::Canvas(Dimensions size, bool unicode)
    : size_(size), unicode_(unicode), glyphs_(static_cast<std::size_t>(size.width) * size.height) {}

Glyph* Canvas::At(int x, int y) {
  if (x < 0 || y < 0 || x >= size_.width || y >= size_.height) return nullptr;
  return &glyphs_[y * size_.width + x];
}

void Canvas::Put(int x, int y, char32_t character, GlyphStyle style) {
  Glyph* glyph = At(x, y);
  if (!glyph) return;
  // Overwriting half of a wide character erases its other half.
  if (glyph->character == 0) *At(x - 1, y) = {};
  if (Glyph* next = At(x + 1, y); next && next->character == 0) *next = {};
  *glyph = {character, 0, style};
}

void Canvas::Fill(Area area, char32_t character, GlyphStyle style) {
  for (int y = area.y; y < area.y + area.height; ++y) {
    for (int x = area.x; x < area.Right(); ++x) Put(x, y, character, style);
  }
}

int Canvas::Write(Area area, std::string_view text, GlyphStyle style) {
  const int max_width = std::min(area.Right(), size_.width) - area.x;
  if (max_width <= 0 || area.height <= 0 || !At(area.x, area.y)) return area.x;
  const std::string shown = TruncateToWidth(Printable(text), max_width);
  int x = area.x;
  for (std::string_view rest = shown; !rest.empty();) {
    const std::string_view before = rest;
    const char32_t character = TakeCharacter(rest);
    const auto width =
        static_cast<int>(DisplayWidth(before.substr(0, before.size() - rest.size())));
    for (int i = 0; i < width; ++i) Put(x + i, area.y, character < 0x80 ? character : '?', style);
    if (unicode_ && width > 0) At(x, area.y)->character = character;
    if (unicode_ && width == 2) At(x + 1, area.y)->character = 0;
    if (unicode_ && width == 0 && x > area.x) At(x - 1, area.y)->mark = character;
    x += width;
  }
  return x;
}

int Canvas::WriteRight(Area area, std::string_view text, GlyphStyle style) {
  const int width = std::min(WidthOf(text), std::max(area.width, 0));
  Write({area.Right() - width, area.y, width, area.height}, text, style);
  return area.Right() - width;
}

void Canvas::DrawRule(Area area, std::string_view title, std::string_view note) {
  if (area.height <= 0) return;
  area.height = 1;
  Fill(area, UnicodeOr(U'─', '-'), kFaint);
  const int end = Write({area.x + 1, area.y, area.width - 1}, fmt::format(" {} ", title), kAccent);
  if (!note.empty() && end + WidthOf(note) + 4 <= area.Right())
    WriteRight({area.x, area.y, area.width - 1}, fmt::format(" {} ", note), kFaint);
}

std::span<const Glyph> Canvas::Row(int y) const {
  return std::span(glyphs_).subspan(static_cast<std::size_t>(y) * size_.width, size_.width);
}

std::string Canvas::Text() const {
  std::string text;
  for (int y = 0; y < size_.height; ++y) {
    for (const Glyph& glyph : Row(y)) {
      if (glyph.character != 0) AppendCharacter(text, glyph.character);
      if (glyph.mark != 0) AppendCharacter(text, glyph.mark);
    }
    text += '\n';
  }
  return text;
}

int WidthOf(std::string_view text) { return static_cast<int>(DisplayWidth(Printable(text))); }

std::vector<std::string> Wrapped(std::string_view text, int width) {
  const std::string all =
      Terminal{.columns = static_cast<std::size_t>(std::max(width, 8))}.Wrap(text);
  const std::vector<std::string_view> lines = Split(all, '\n');
  return {lines.begin(), lines.end() - 1};
}

}  // namespace gpuward::cli::top
