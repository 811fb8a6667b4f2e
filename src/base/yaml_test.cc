#include "base/yaml.h"

#include <gmock/gmock.h>
#include <gtest/gtest.h>
#include <rapidcheck/gtest.h>

#include "base/text_file.h"

namespace gpuward {
namespace {

using testing::HasSubstr;

std::string Outline(const Yaml& yaml) {
  std::string text = yaml.text;
  for (const Yaml& child : yaml.children) {
    text += "(" + (yaml.kind == Yaml::Kind::kMap ? child.key + "=" : "") + Outline(child) + ")";
  }
  return text;
}

std::string Read(std::string_view bytes) {
  const Result<Yaml> yaml = ParseYaml(CleanText(bytes), "f");
  return yaml ? Outline(*yaml) : yaml.error().message;
}

TEST(Yaml, ReadsAFileHoweverItWasSaved) {
  for (const char* text :
       {"a:\n  b: [1, 2]\n", "\uFEFFa:\r\n  b: [1, 2]\r\n", "a:\r  b: [1, 2]",
        "a:\n\tb:\t[1,\t2]\t\n\t\n", "a:\n\tb:\n\t\t-\t1\n\t\t- 2\n",
        "  a :  \n    b : [ \"1\" , ' 2 ' ]  \n", "a:\n\u00A0\u00A0b:\u00A0[1, 2]\n",
        "---\na: {b: [1, 2]}\n...\n", "a: {b: [1, 2]}\n---\n"}) {
    EXPECT_EQ(Read(text), "(a=(b=(1)(2)))") << text;
  }
}

TEST(Yaml, ReadsUtf16) {
  using namespace std::string_view_literals;
  EXPECT_EQ(Read("\xFF\xFE"
                 "a\0:\0 \0\x3D\xD8\x42\xDE"sv),
            "(a=🙂)");
  EXPECT_EQ(Read("\xFE\xFF\0a\0:\0 \0b"sv), "(a=b)");
}

TEST(Yaml, RefusesTabsWhoseWidthDecidesTheMeaning) {
  EXPECT_THAT(Read("a:\n    b:\n\tc: 1\n"), HasSubstr("tabs and spaces are mixed"));
}

TEST(Yaml, RefusesWhatWouldBeSilentlyDropped) {
  EXPECT_EQ(Read("a: 1\nb: 2\na: 3\n"), "f:3: a: already given on line 1");
  EXPECT_THAT(Read("a: 1\n---\nb: 2\n"), HasSubstr("f:2: text after the end"));
  EXPECT_THAT(Read("  a: 1\nb: 2\n"), HasSubstr("f:2: text after the end"));
  EXPECT_THAT(Read("a: [!0 1]\n"), HasSubstr("is a YAML tag"));
}

TEST(Yaml, RefusesAValueThatWouldSwallowTheLinesAfterIt) {
  EXPECT_EQ(Read("a: 1\nb: \"x\nc: 2\n"), "f:2: b: a quote is not closed on its line");
  EXPECT_EQ(Read("a: 'it''s\nc: 2\n"), "f:1: a: a quote is not closed on its line");
  EXPECT_EQ(Read("a:\n  - 0\n   - 7\n"), "f:2: a: the value runs on into the next line");
  EXPECT_EQ(Read("a: [0\n  -7]\n"), "f:1: a: the value runs on into the next line");
  EXPECT_EQ(Read("é: &x 'it''s' # \"\nb:\n  \"\\\"\"\nc: *x\nd: |\n  e\n"),
            "(é=it's)(b=\")(c=it's)(d=e)");
}

TEST(Yaml, GivesTheLineOfASyntaxError) {
  EXPECT_THAT(Read("a: 1\nb: [2\n"), HasSubstr("f:2: not valid YAML"));
}

TEST(Yaml, RefusesDepthAndAliasesPastTheLimits) {
  EXPECT_THAT(Read(std::string(100'000, '[')), HasSubstr("more than 32 levels"));
  EXPECT_THAT(Read("a: &x [*x]"), HasSubstr("more than 32 levels"));
  std::string bomb = "a0: &a0 [x, x]\n";
  for (int i = 1; i < 25; ++i) bomb += fmt::format("a{0}: &a{0} [*a{1}, *a{1}]\n", i, i - 1);
  EXPECT_THAT(Read(bomb), HasSubstr("over 100000 values"));
}

RC_GTEST_PROP(Yaml, EndsOnAnyTextAndNamesTheFileInErrors, ()) {
  const auto text =
      *rc::gen::container<std::string>(rc::gen::elementOf(std::string("a1:-[]{},&*!|>?#'\" \t\n")));
  const Result<Yaml> yaml = ParseYaml(text, "f");
  if (!yaml) RC_ASSERT(yaml.error().message.starts_with("f:"));
}

}  // namespace
}  // namespace gpuward
