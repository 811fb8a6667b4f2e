#include "kube/dra/description.h"

#include <gtest/gtest.h>

namespace gpuward::kube::dra {
namespace {

TEST(DraDescription, ADriversVersionBecomesStrictSemver) {
  EXPECT_EQ(SemanticVersion("550.107.02"), "550.107.2");
  EXPECT_EQ(SemanticVersion("6.1-amd64"), "6.1.0");
  EXPECT_EQ(SemanticVersion("6.12.4.1-3.el9"), "6.12.4");
  EXPECT_EQ(SemanticVersion("unknown"), "");
  EXPECT_EQ(SemanticVersion(""), "");
}

TEST(DraDescription, AQuantityIsReadInEachWayThatKubernetesWritesOne) {
  EXPECT_EQ(ReadQuantity("3Gi"), 3.0 * (1 << 30));
  EXPECT_EQ(ReadQuantity("500M"), 5e8);
  EXPECT_EQ(ReadQuantity("2k"), 2000);
  EXPECT_EQ(ReadQuantity("12e6"), 12e6);
  EXPECT_EQ(ReadQuantity("1048576"), 1 << 20);
  for (const char* bad : {"", "Gi", "3GB", "3ki", "3 Gi"})
    EXPECT_EQ(ReadQuantity(bad), std::nullopt) << bad;
}

}  // namespace
}  // namespace gpuward::kube::dra
