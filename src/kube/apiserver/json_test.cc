#include "kube/apiserver/json.h"

#include <gtest/gtest.h>

#include "stated.h"

namespace gpuward::kube {
namespace {

TEST(ParseJson, RefusesNestingOverTheLimit) {
  const std::size_t limit = Limit("Nesting in JSON");
  EXPECT_TRUE(ParseJson(std::string(limit, '[') + std::string(limit, ']')));
  EXPECT_FALSE(ParseJson(std::string(limit + 1, '[') + std::string(limit + 1, ']')));
}

}  // namespace
}  // namespace gpuward::kube
