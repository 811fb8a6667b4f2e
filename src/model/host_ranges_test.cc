#include "model/host_ranges.h"

#include <gmock/gmock.h>

#include "model/host_list.h"

namespace gpuward {
namespace {

using Strings = std::vector<std::string>;

TEST(HostRanges, AFoldedListReadsBackAsTheSameNames) {
  for (const std::string list :
       {"gpu01", "login", "gpu[01-16,20]", "gpu[8-11]", "gpu[9,09-10]", "gpu[098-101].ib0.example",
        "rack[1-2]-n[1-4]", "rack1-n[1-4],rack2-n[1-3]", "a[1-2],b7", "n[00000-09999]",
        "x1234567890,x1234567891", "10.0.0.[1-9]"}) {
    Strings names = HostList::Parse(list)->Names();
    std::ranges::reverse(names);
    EXPECT_EQ(FoldHostNames(names), list);
  }
}

TEST(HostRanges, NoNamesGiveAnEmptyList) { EXPECT_EQ(FoldHostNames({}), ""); }

TEST(HostRanges, NumbersFoldInTheirNumericOrder) {
  EXPECT_EQ(FoldNumbers(std::vector{10, 0, 1, 2, 9, 6}), "0-2,6,9-10");
}

}  // namespace
}  // namespace gpuward
