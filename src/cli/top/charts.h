// Draws bars and graphs of shares from 0 to 1. NaN is a missing value and is left blank, whereas
// zero is always drawn.
#pragma once

#include <span>

#include "cli/top/canvas.h"
#include "model/gpu.h"

namespace gpuward::cli::top {

/// Returns green for a low share, yellow for a medium one and red for a high one.
Colour LoadColour(double share);
Colour ColourOf(Health health);

void DrawBar(Canvas& canvas, Area area, double share, Colour colour);

/// Returns a character that fills one cell to the height of the share.
char32_t LevelOf(const Canvas& canvas, double share);

/// Returns how many values fit in a graph of this area.
int GraphSteps(const Canvas& canvas, Area area);

/// `shares` start with the oldest. With `Colour::kPlain`, the graph is coloured by height.
void DrawGraph(Canvas& canvas, Area area, std::span<const double> shares, Colour colour);

}  // namespace gpuward::cli::top
