#include "cli/top/canvas.h"

#include <cmath>

#include <gtest/gtest.h>

#include "cli/top/charts.h"
#include "cli/top/columns.h"

namespace gpuward::cli::top {
namespace {

std::string Written(std::string_view text, int width, bool unicode = true) {
  Canvas canvas({width, 1}, unicode);
  canvas.Write({0, 0, width}, text);
  return canvas.Text();
}

std::string Graph(std::vector<double> shares, Dimensions size, bool unicode) {
  Canvas canvas(size, unicode);
  DrawGraph(canvas, {0, 0, size.width, size.height}, shares, Colour::kPlain);
  return canvas.Text();
}

TEST(Canvas, ControlsAreSpelledOut) { EXPECT_EQ(Written("\x1b[2J\n", 10), "\\x1b[2J\\n \n"); }

TEST(Canvas, WideCharactersTakeTwoCellsAndAreNeverHalved) {
  EXPECT_EQ(Written("训练", 5), "训练 \n");
  EXPECT_EQ(Written("训练中", 4), "训~ \n");
  Canvas canvas({4, 1}, true);
  canvas.Write({0, 0, 4}, "训练");
  canvas.Put(1, 0, 'a');
  canvas.Put(2, 0, 'b');
  EXPECT_EQ(canvas.Text(), " ab \n");
}

TEST(Canvas, ACombiningMarkTakesNoCell) { EXPECT_EQ(Written("e\u0301x", 2), "e\u0301x\n"); }

TEST(Canvas, WithoutUnicodeTextKeepsItsWidth) {
  EXPECT_EQ(Written("é训\xff!", 5, false), "???\?!\n");
}

TEST(Charts, ZeroIsDrawnAndAMissingValueIsNot) {
  EXPECT_EQ(Graph({0, NAN, 1, 7}, {4, 1}, true), "▁ ▇▇\n");
  EXPECT_EQ(Graph({0, 0, NAN, NAN, 0.5, 1}, {3, 2}, true), "  ⢸\n⣀ ⣿\n");
  EXPECT_EQ(Graph({0, NAN, 0.5, 1}, {4, 2}, false), "   #\n_ ##\n");

  Canvas canvas({4, 3}, false);
  for (int y = 0; const double share : {0.0, 0.5, std::nan("")})
    DrawBar(canvas, {0, y++, 4}, share, Colour::kGreen);
  EXPECT_EQ(canvas.Text(), "....\n||..\n    \n");
}

TEST(ColumnLayout, TheHighestDropPriorityIsDroppedFirstAndTheRestGrow) {
  const std::vector<ColumnSpec> fields{{"A", 4, 6}, {"B", 5, 5, 2}, {"C", 3, 3, 1}};
  const ColumnLayout narrow(fields, 12);
  EXPECT_EQ(narrow.At(0, 0).width, 6);
  EXPECT_EQ(narrow.At(1, 0).width, 0);
  EXPECT_EQ(narrow.At(2, 0).Right(), 11);
  EXPECT_EQ(ColumnLayout(fields, 15).At(2, 0).Right(), 15);
}

TEST(ScrollWindow, FollowsTheCursorAndStaysFull) {
  EXPECT_EQ(ScrollWindow(64, 0, 10).Describe(), "1-10 of 64");
  EXPECT_EQ(ScrollWindow(64, 30, 10).Describe(), "26-35 of 64");
  EXPECT_EQ(ScrollWindow(64, 99, 10).Describe(), "55-64 of 64");
  EXPECT_EQ(ScrollWindow(3, 2, 10).Describe(), "3");
}

}  // namespace
}  // namespace gpuward::cli::top
