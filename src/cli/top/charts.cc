#include "cli/top/charts.h"

#include <algorithm>
#include <array>
#include <cmath>

namespace gpuward::cli::top {
namespace {

constexpr int kDotsHigh = 4;

/// Returns a height from 1 to `limit`, or 0 for a missing value.
int HeightOf(double share, int limit) {
  if (std::isnan(share)) return 0;
  return std::max(static_cast<int>(std::lround(std::clamp(share, 0.0, 1.0) * limit)), 1);
}

bool InBraille(const Canvas& canvas, Area area) { return canvas.Unicode() && area.height > 1; }

/// `line` counts from the bottom.
char32_t GraphCell(const Canvas& canvas, Area area, std::span<const double> shares, int x,
                   int line) {
  const auto dots = [&](int step) {
    return std::clamp(HeightOf(shares[step], area.height * kDotsHigh) - line * kDotsHigh, 0,
                      kDotsHigh);
  };
  if (area.height == 1) return LevelOf(canvas, shares[x]);
  if (!InBraille(canvas, area)) return U" _.:#"[dots(x)];
  constexpr std::array<char32_t, 5> kLeft{0, 0x40, 0x44, 0x46, 0x47};
  constexpr std::array<char32_t, 5> kRight{0, 0x80, 0xA0, 0xB0, 0xB8};
  const char32_t pattern = kLeft[dots(2 * x)] | kRight[dots(2 * x + 1)];
  return pattern == 0 ? U' ' : U'\u2800' + pattern;
}

}  // namespace

Colour LoadColour(double share) {
  if (share >= 0.85) return Colour::kRed;
  return share >= 0.55 ? Colour::kYellow : Colour::kGreen;
}

Colour ColourOf(Health health) {
  if (health == Health::kOk) return Colour::kGreen;
  return health == Health::kWarning ? Colour::kYellow : Colour::kRed;
}

void DrawBar(Canvas& canvas, Area area, double share, Colour colour) {
  if (std::isnan(share) || area.width <= 0) return;
  canvas.Fill(area, canvas.UnicodeOr(U'·', '.'), kFaint);
  area.width = share < 0.005 ? 0 : HeightOf(share, area.width);
  canvas.Fill(area, canvas.UnicodeOr(U'■', '|'), {colour});
}

char32_t LevelOf(const Canvas& canvas, double share) {
  const int height = HeightOf(share, 7);
  return canvas.UnicodeOr(U" ▁▂▃▄▅▆▇"[height], U" _.-=+*#"[height]);
}

int GraphSteps(const Canvas& canvas, Area area) {
  return std::max(area.width, 0) * (InBraille(canvas, area) ? 2 : 1);
}

void DrawGraph(Canvas& canvas, Area area, std::span<const double> shares, Colour colour) {
  for (int line = 0; line < area.height; ++line) {
    for (int x = 0; x < area.width; ++x) {
      const double share =
          InBraille(canvas, area) ? std::fmax(shares[2L * x], shares[2L * x + 1]) : shares[x];
      const double height = area.height == 1 ? share : std::min(share, (line + 0.8) / area.height);
      canvas.Put(area.x + x, area.y + area.height - 1 - line,
                 GraphCell(canvas, area, shares, x, line),
                 {colour == Colour::kPlain ? LoadColour(height) : colour});
    }
  }
}

}  // namespace gpuward::cli::top
