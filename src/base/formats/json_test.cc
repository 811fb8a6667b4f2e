#include "base/formats/json.h"

#include <gmock/gmock.h>
#include <gtest/gtest.h>

namespace gpuward {
namespace {

using testing::StartsWith;

std::string ErrorIn(std::string_view text) {
  const Result<DocumentValue> document = ParseJson(text, "f");
  return document ? "accepted" : document.error().message;
}

TEST(Json, KeepsTextsAndNumbersAsTheyWereWritten) {
  const DocumentValue document =
      ParseJson(R"({"a": {"b": " x\u0000 "}, "c": [0.37, -1e2, 18446744073709551616, true, null]})",
                "f")
          .value();
  EXPECT_EQ(At(document, {"a", "b"}).text, std::string(" x\0 ", 4));
  std::vector<std::string> texts;
  for (const DocumentValue& item : At(document, {"c"}).children)
    texts.push_back(item.key + "=" + item.text);
  EXPECT_THAT(texts,
              testing::ElementsAre("c=0.37", "c=-1e2", "c=18446744073709551616", "c=true", "c="));
  EXPECT_EQ(At(document, {"a", "none", "b"}).kind, DocumentValue::Kind::kEmpty);
  EXPECT_EQ(ParseJson("12", "f").value().text, "12");
}

TEST(Json, EachValueKnowsItsLine) {
  const DocumentValue document = ParseJson("{\n\"a\": 1\n,\"b\": [\n\n2\n]}\n\n", "f").value();
  EXPECT_EQ(At(document, {"a"}).Place(), "f:2");
  EXPECT_EQ(At(document, {"b"}).Place(), "f:3");
  EXPECT_EQ(At(document, {"b"}).children.at(0).Place(), "f:5");
}

TEST(Json, LeavesOutTheIgnoredKey) {
  const DocumentValue document = ParseJson(R"({"a": {"x": [1], "b": 2}})", "f", "x").value();
  ASSERT_EQ(At(document, {"a"}).children.size(), 1);
  EXPECT_EQ(At(document, {"a", "b"}).text, "2");
}

TEST(Json, RefusesWhatIsNotExactlyOneDocument) {
  for (const char* text : {"", " ", "{", "{a: 1}", "[1,]", "{} {}", R"("\ud83d")", "\"\xE9\""})
    EXPECT_THAT(ErrorIn(text), StartsWith("f:1: not valid JSON")) << text;
  EXPECT_THAT(ErrorIn("{}\n\n{}\n"), StartsWith("f:3: not valid JSON"));
  EXPECT_EQ(ErrorIn("{\"a\": 1,\n\"a\": 2}"), "f:2: a: already given on line 1");
}

}  // namespace
}  // namespace gpuward
