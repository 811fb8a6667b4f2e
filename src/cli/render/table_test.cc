#include "cli/render/table.h"

#include <gtest/gtest.h>
#include <rapidcheck/gtest.h>

#include "base/text/strings.h"
#include "base/text/unicode.h"

namespace gpuward::cli {
namespace {

TextTable Sample(const std::string& name) {
  TextTable table({{"GPU", true},
                   {"NAME", false, 1, 6},
                   {"FAN", true, 0, 0, true},
                   {"UTIL", true},
                   {"CLOCK", true, 2}});
  table.Add({{"0"}, {name}, {"-"}, {"7%", TextStyle::kRed}, {"345"}});
  return table;
}

TEST(TextTable, ShortensANameBeforeItDropsAColumn) {
  const TextTable table = Sample("H100 80GB");
  EXPECT_EQ(table.Render({}), "GPU  NAME       UTIL  CLOCK\n  0  H100 80GB    7%    345\n");
  EXPECT_EQ(table.Render({.columns = 24}), "GPU  NAME    UTIL  CLOCK\n  0  H100 ~    7%    345\n");
  EXPECT_EQ(table.Render({.columns = 23}), "GPU  NAME       UTIL\n  0  H100 80GB    7%\n");
}

TEST(TextTable, ColourTakesNoRoom) {
  EXPECT_TRUE(
      Sample("x").Render({.colour = true}).ends_with("  0  x       \x1b[31m7%\x1b[0m    345\n"));
}

TEST(Wrap, BreaksAtSpacesAndIndentsTheRest) {
  EXPECT_EQ(Terminal{.columns = 10}.Wrap("one two three four"), "one two\n  three\n  four\n");
}

RC_GTEST_PROP(Terminal, NoLineIsTooWideOrHasAControlCharacter, (const std::string& bytes)) {
  const Terminal terminal{.columns = *rc::gen::inRange<std::size_t>(2, 60)};
  const std::string text =
      Sample(bytes + "训练").Render(terminal) + terminal.Wrap("训练 训练" + bytes);
  for (const std::string_view line : Split(text, '\n')) {
    RC_ASSERT(DisplayWidth(line) <= terminal.columns);
    RC_ASSERT(Printable(line) == line);
  }
}

}  // namespace
}  // namespace gpuward::cli
