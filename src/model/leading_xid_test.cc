#include "model/leading_xid.h"

#include <gtest/gtest.h>

#include "model/node.h"
#include "model/xid.h"

namespace gpuward {
namespace {

Gpu WithFindings(std::initializer_list<int> codes) {
  Gpu gpu;
  for (const int code : codes)
    AddReason(gpu, {"xid_" + std::to_string(code), "", "", {}, InfoOfXid(code).severity});
  return gpu;
}

int After(std::initializer_list<int> codes) {
  return LeadingXid(WithFindings(codes), *std::rbegin(codes));
}

TEST(LeadingXid, NoLesserXidHidesAFatalOne) {
  for (int code = 1; code < 200; ++code) {
    const bool is_fatal = InfoOfXid(code).severity == Health::kFailed;
    EXPECT_EQ(After({48, code}), is_fatal ? code : 48) << code;
    EXPECT_EQ(After({code, 48}), 48) << code;
  }
}

TEST(LeadingXid, ACauseComesBeforeItsFollowOnOfTheSameSeverity) {
  EXPECT_EQ(After({31, 43, 45}), 31);
  EXPECT_EQ(After({94, 63, 45}), 94);
  Gpu gpu = WithFindings({79});
  AddReason(gpu, {"xid_154", "", "", {}, Health::kFailed});
  EXPECT_EQ(LeadingXid(gpu, 154), 79);
}

TEST(LeadingXid, AFollowOnThatOutlastsItsCauseDoesNotReplaceIt) {
  EXPECT_EQ(LeadingXid(WithFindings({45}), 94), 94);
  EXPECT_EQ(LeadingXid(WithFindings({13}), 94), 13);
  EXPECT_EQ(After({45}), 45);
}

TEST(LeadingXid, OnlyAnXidThatCanBeFatalIsEverMended) {
  EXPECT_FALSE(IsMendedXid(WithFindings({48}), 48));
  EXPECT_TRUE(IsMendedXid(Gpu(), 48));
  EXPECT_TRUE(IsMendedXid(Gpu(), 149));
  EXPECT_FALSE(IsMendedXid(Gpu(), 31));
}

}  // namespace
}  // namespace gpuward
