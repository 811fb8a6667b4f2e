#include "kube/apiserver/json.h"

#include <gtest/gtest.h>

#include "stated.h"

namespace gpuward::kube {
namespace {

TEST(ParseJson, NestsOnlySoDeep) {
  const std::size_t most = Limit("Nesting in JSON");
  EXPECT_TRUE(ParseJson(std::string(most, '[') + std::string(most, ']')));
  EXPECT_FALSE(ParseJson(std::string(most + 1, '[') + std::string(most + 1, ']')));
}

}  // namespace
}  // namespace gpuward::kube
