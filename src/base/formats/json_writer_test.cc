#include "base/formats/json_writer.h"

#include <cmath>
#include <vector>

#include <gtest/gtest.h>

namespace gpuward {
namespace {

TEST(JsonWriter, WritesNestedValuesWithReadableNumbers) {
  JsonWriter json;
  json.Object([&] {
    json.Key("numbers").Array(std::vector{0.37, 85520809984.0, -2.0, std::nan("")},
                              [&](double n) { json.Value(n); });
    json.Key("empty").Object([] {});
    json.Field("none", std::optional<int>());
    json.Field("flag", true);
    json.Field("text", "x");
  });
  EXPECT_EQ(
      std::move(json).Finish(),
      R"({"numbers":[0.37,85520809984,-2,null],"empty":{},"none":null,"flag":true,"text":"x"})"
      "\n");
}

TEST(JsonWriter, EscapesControlsAndReplacesInvalidBytes) {
  JsonWriter json;
  json.Value("\"\\\n\x1b\xc2\x9b\xff");
  EXPECT_EQ(std::move(json).Finish(), "\"\\\"\\\\\\u000a\\u001b\\u009b\uFFFD\"\n");
}

}  // namespace
}  // namespace gpuward
