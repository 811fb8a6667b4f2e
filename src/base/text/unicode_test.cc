#include "base/text/unicode.h"

#include <gtest/gtest.h>
#include <rapidcheck/gtest.h>

namespace gpuward {
namespace {

TEST(Printable, EscapesControlCharacters) {
  EXPECT_EQ(Printable("a\x1b[2J\nb\x7f"), "a\\x1b[2J\\nb\\x7f");
  EXPECT_EQ(Printable("\xc2\x9b"), "\\x9b");
  EXPECT_EQ(Printable(std::string{'\xe2', '\x80', '\xae'}), "\\u202e");
}

TEST(Printable, KeepsTextInAnyScript) { EXPECT_EQ(Printable("é 训练 🙂"), "é 训练 🙂"); }

TEST(Printable, ReplacesEachByteOfBadUtf8) {
  EXPECT_EQ(Printable("a\xffz"), "a\uFFFDz");
  EXPECT_EQ(Printable("\xc0\x9b"), "\uFFFD\uFFFD");            // An overlong ESC.
  EXPECT_EQ(Printable("\xed\xa0\x80"), "\uFFFD\uFFFD\uFFFD");  // A surrogate.
  EXPECT_EQ(Printable("\xe8\xae"), "\uFFFD\uFFFD");            // The kernel can cut a name here.
}

TEST(DisplayWidth, CountsSpacingMarksButNotCombiningAccents) {
  EXPECT_EQ(DisplayWidth("e\u0301"), 1);
  EXPECT_EQ(DisplayWidth("\u0915\u093E"), 2);
  EXPECT_EQ(DisplayWidth("🙂"), 2);
}

TEST(TruncateToWidth, CountsColumnsAndNeverSplitsACharacter) {
  EXPECT_EQ(DisplayWidth("a训练"), 5);
  EXPECT_EQ(TruncateToWidth("a训练", 5), "a训练");
  EXPECT_EQ(TruncateToWidth("a训练", 4), "a训~");
  EXPECT_EQ(TruncateToWidth("a训练", 3), "a~");
}

TEST(TruncateToBytes, NeverSplitsACharacterAndLeavesRoomForReplacements) {
  EXPECT_EQ(TruncateToBytes("a训练", 7), "a训练");
  EXPECT_EQ(TruncateToBytes("a训练", 6), "a训");
  EXPECT_EQ(TruncateToBytes("a\xff\xff", 6), "a\xff");
}

RC_GTEST_PROP(Printable, IsValidAndFreeOfControlsForAnyBytes, (const std::string& bytes)) {
  const std::string shown = Printable(bytes);
  std::string rebuilt;
  for (std::string_view rest = shown; !rest.empty();) {
    const char32_t character = TakeCharacter(rest);
    RC_ASSERT(!IsControl(character));
    AppendCharacter(rebuilt, character);
  }
  RC_ASSERT(rebuilt == shown);
}

}  // namespace
}  // namespace gpuward
