#include "control/event_text.h"

#include <gtest/gtest.h>

namespace gpuward {
namespace {

TEST(AnonymousDetail, AReasonKeepsItsMeaningAndNamesNobody) {
  const auto shown = [](EventKind kind, const std::string& detail) {
    return AnonymousDetailOf({.kind = kind, .detail = detail});
  };
  using enum EventKind;
  EXPECT_EQ(shown(kCleared, "ada has cleared it"), "an operator has cleared it");
  EXPECT_EQ(shown(kCleared, "token:ada has accepted its links"),
            "an operator has accepted its links");
  EXPECT_EQ(shown(kCleared, "ada has reset it"), "an operator has reset it");
  EXPECT_EQ(shown(kCleared, "an operator has cleared it"), "an operator has cleared it");
  EXPECT_EQ(shown(kCleared, "repair:4f2a has reset it"), "a repair has reset it");
  EXPECT_EQ(shown(kCleared, "a repair has reset it"), "a repair has reset it");
  EXPECT_EQ(shown(kCleared, "the GPU has been reset"), "the GPU has been reset");
  EXPECT_EQ(shown(kCleared, "ada did something new"), "");
  EXPECT_EQ(shown(kXid, "the process secret has cleared it"), "");
}

}  // namespace
}  // namespace gpuward
