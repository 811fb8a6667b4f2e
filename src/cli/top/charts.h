// Bars and graphs of shares from 0 to 1. NaN is a missing value: it is drawn as nothing at all, and
// zero never is.
#pragma once

#include <span>

#include "cli/top/canvas.h"
#include "model/gpu.h"

namespace gpuward::cli::top {

/// Green, then yellow, then red.
Colour HeatOf(double share);
Colour ColourOf(Health health);

void DrawBar(Canvas& canvas, Area area, double share, Colour colour);

/// One cell, filled as high as the share.
char32_t LevelOf(const Canvas& canvas, double share);

/// How many values a graph has room for.
int GraphSteps(const Canvas& canvas, Area area);

/// Oldest first. With `Colour::kPlain` it is coloured by height.
void DrawGraph(Canvas& canvas, Area area, std::span<const double> shares, Colour colour);

}  // namespace gpuward::cli::top
