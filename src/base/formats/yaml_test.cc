#include "base/formats/yaml.h"

#include <gmock/gmock.h>
#include <gtest/gtest.h>
#include <rapidcheck/gtest.h>

namespace gpuward {
namespace {

using testing::HasSubstr;

std::string Outline(const DocumentValue& yaml) {
  std::string text = yaml.text;
  for (const DocumentValue& child : yaml.children) {
    text += "(" + (yaml.kind == DocumentValue::Kind::kMap ? child.key + "=" : "") + Outline(child) +
            ")";
  }
  return text;
}

std::string Read(std::string_view bytes) {
  const Result<DocumentValue> yaml = ParseYaml(bytes, "f");
  return yaml ? Outline(*yaml) : yaml.error().message;
}

TEST(ParseYaml, ReadsAFileHoweverItWasSaved) {
  for (const char* text :
       {"a:\n  b: [1, 2]\n", "\uFEFFa:\r\n  b: [1, 2]\r\n", "a:\r  b: [1, 2]",
        "# c\ra:\r  b: [1, 2]", "a:\n  b:\t[1,\t2]\t\n", "# caf\xE9\na: {b: [1, 2]}",
        "  a :  \n    b : [ \"1\" , ' 2 ' ]  \n", "{\n\t\"a\":{\"b\":[1,\" 2\"]}\n}\n",
        "---\na: {b: [1, 2]}\n...\n", "a: {b: [1, 2]}\n---\n"}) {
    EXPECT_EQ(Read(text), "(a=(b=(1)(2)))") << text;
  }
}

TEST(ParseYaml, ReadsUtf16) {
  using namespace std::string_view_literals;
  EXPECT_EQ(Read("\xFF\xFE"
                 "a\0:\0 \0\x3D\xD8\x42\xDE"sv),
            "(a=🙂)");
  EXPECT_EQ(Read("\xFE\xFF\0a\0:\0 \0b"sv), "(a=b)");
  EXPECT_EQ(Read("\xFE\xFF\0#\0\r\0a\0:\0 \0b"sv),
            "f: the file is UTF-16 and its lines end in CR alone");
}

TEST(ParseYaml, ErrorsNameInvisibleCharacters) {
  EXPECT_EQ(Read("a:\n\tb: 1\n"), "f:2: not valid YAML: the line is indented with a tab");
  EXPECT_EQ(Read("a:\n  b: 1\n\tc: 1\n"), "f:3: not valid YAML: the line is indented with a tab");
  EXPECT_THAT(Read("a: 1\nb: caf\xE9\n"), HasSubstr("f:2: the file is not UTF-8 text"));
  EXPECT_THAT(Read(std::string("# a\0\0", 5)), HasSubstr("f:1: the file is not UTF-8 text"));
}

TEST(ParseYaml, ReadsWrappedValues) {
  EXPECT_EQ(Read("a: one\n  two\nb: 'it''s:\n  so'\nc: \"x\\\n  \\ y\"\nd: >-\n  e\n  f\n"),
            "(a=one two)(b=it's: so)(c=x y)(d=e f)");
}

TEST(ParseYaml, ReadsTheEscapesAndTagsThatPyYamlWrites) {
  EXPECT_EQ(Read(R"("a": [!!null "null", !!int "1"])"), "(a=()(1))");
  EXPECT_EQ(Read(R"(a: "\xE9\_\N\U0001F642")"), "(a=é\u00A0\xC2\x85🙂)");
}

TEST(ParseYaml, ReadsAllOfJsonsEscapes) {
  EXPECT_EQ(Read(R"({"a": "\ud83d\ude42\/\b\f\n\r\t\"\\\u00e9"})"), "(a=🙂/\b\f\n\r\t\"\\é)");
}

TEST(ParseYaml, MergePrefersAMapsOwnKeysAndThenEarlierMaps) {
  const std::string anchors = "x: &x {a: 1, b: 1}\ny: &y {<<: *x, b: 2, c: 2}\n";
  EXPECT_EQ(Read(anchors), "(x=(a=1)(b=1))(y=(b=2)(c=2)(a=1))");
  EXPECT_THAT(Read(anchors + "z: {a: 3, <<: [*x, *y]}"), HasSubstr("(z=(a=3)(b=1)(c=2))"));
  EXPECT_THAT(Read(anchors + "z: {'<<': *x}"), HasSubstr("(z=(<<=(a=1)(b=1)))"));
  EXPECT_EQ(Read(anchors + "z: {<<: x}"), "f:3: <<: only maps can be merged");
  EXPECT_EQ(Read(anchors + "z: {<<: *x, <<: *y}"), "f:3: <<: already given on line 3");
  EXPECT_THAT(Read("a: &x {<<: *x}"), HasSubstr("more than 32 levels"));
}

TEST(ParseYaml, RefusesWhatWouldBeSilentlyDropped) {
  EXPECT_EQ(Read("a: 1\nb: 2\na: 3\n"), "f:3: a: already given on line 1");
  EXPECT_THAT(Read("a: 1\n---\nb: 2\n"), HasSubstr("f:2: text after the end"));
  EXPECT_THAT(Read("  a: 1\nb: 2\n"), HasSubstr("f:2: text after the end"));
  EXPECT_THAT(Read("a: [!0 1]\n"), HasSubstr("is a YAML tag"));
}

TEST(ParseYaml, RefusesAQuoteThatIsNeverClosed) {
  EXPECT_EQ(Read("a: 1\nb: \"x\nc: 2\n"), "f:2: a quote is not closed");
  EXPECT_EQ(Read("a: 'it''s\nc: 2\n\n  "), "f:1: a quote is not closed");
  EXPECT_EQ(Read("é: &x 'it''s' # \"\nb:\n  \"\\\"\"\nc: *x\nd: |\n  e\n"),
            "(é=it's)(b=\")(c=it's)(d=e)");
}

TEST(ParseYaml, ReportsTheLineOfASyntaxError) {
  EXPECT_THAT(Read("a: 1\nb: [2\n"), HasSubstr("f:2: not valid YAML"));
}

TEST(ParseYaml, RefusesDepthAndAliasesOverTheLimits) {
  EXPECT_THAT(Read(std::string(100'000, '[')), HasSubstr("more than 32 levels"));
  EXPECT_THAT(Read("a: &x [*x]"), HasSubstr("more than 32 levels"));
  std::string bomb = "a0: &a0 [x, x]\n";
  for (int i = 1; i < 25; ++i) bomb += fmt::format("a{0}: &a{0} [*a{1}, *a{1}]\n", i, i - 1);
  EXPECT_THAT(Read(bomb), HasSubstr("over 100000 values"));
}

RC_GTEST_PROP(ParseYaml, TerminatesOnAnyTextAndNamesTheFileInErrors, ()) {
  const auto text =
      *rc::gen::container<std::string>(rc::gen::elementOf(std::string("a1:-[]{},&*!|>?#'\" \t\n")));
  const Result<DocumentValue> yaml = ParseYaml(text, "f");
  if (!yaml) RC_ASSERT(yaml.error().message.starts_with("f:"));
}

}  // namespace
}  // namespace gpuward
