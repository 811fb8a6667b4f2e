#include "base/formats/text_file.h"

#include <gmock/gmock.h>
#include <gtest/gtest.h>

namespace gpuward {
namespace {

using namespace std::string_view_literals;
using testing::AllOf;
using testing::HasSubstr;

TEST(TextFile, OnlyTheByteOrderMarkAndTheLineEndsChange) {
  EXPECT_EQ(NormalizeText("\uFEFFa\r\nb\rc\r\r\nd\n"), "a\nb\nc\nd\n");
  EXPECT_EQ(NormalizeText("a\u00A0\u200B\t\xE9"), "a\u00A0\u200B\t\xE9");
}

TEST(TextFile, AnErrorForAnotherEncodingNamesTheLineTheCauseAndAHint) {
  EXPECT_TRUE(CheckUtf8("é 🙂 \uFFFD", "f"));
  EXPECT_THAT(MessageWithHint(CheckUtf8("a\ncaf\xE9", "f").error()),
              AllOf(HasSubstr("f:2: "), HasSubstr("0xe9"), HasSubstr("save it as UTF-8")));
  EXPECT_THAT(MessageWithHint(CheckUtf8("\xFF\xFEx\0"sv, "f").error()),
              AllOf(HasSubstr("f:1: "), HasSubstr("UTF-16"), HasSubstr("save it as UTF-8")));
}

}  // namespace
}  // namespace gpuward
