#include "model/host_list.h"

#include <gmock/gmock.h>

namespace gpuward {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;

TEST(HostList, ExpandsAsSlurmDoes) {
  EXPECT_THAT(
      HostList::Parse("GPU[08-10, 2],r[1-2]n[1-2].x gpu2\n")->Names(),
      ElementsAre("gpu08", "gpu09", "gpu10", "gpu2", "r1n1.x", "r1n2.x", "r2n1.x", "r2n2.x"));
}

TEST(HostList, ANameIsNeverMatchedInPart) {
  const HostList list = *HostList::Parse("n1,rack[1-2]-*");
  EXPECT_TRUE(list.Has("n1"));
  EXPECT_TRUE(list.Has("rack2-a"));
  for (const char* other : {"n10", "bign1", "rack3-a"}) EXPECT_FALSE(list.Has(other)) << other;
  EXPECT_TRUE(HostList::Parse("all")->Has("anything"));
}

TEST(HostList, RefusesMalformedLists) {
  for (const char* text : {"", " , ", "a[", "a[]", "a]", "a[3-1]", "a[1-]", "a[1-2-3]", "a[x]",
                           "a/b", "-a", "a[[1]]", "a[1,]"})
    EXPECT_FALSE(HostList::Parse(text)) << text;
}

TEST(HostList, RefusesTooManyNamesBeforeExpandingThem) {
  EXPECT_EQ(HostList::Parse("a[1-100000]")->Names().size(), HostList::kMaxNames);
  for (const char* text :
       {"a[0-100000]", "a[1-999999999]", "a[1-999][1-999][1-999]", "a[1-60000],b[1-60000]"})
    EXPECT_THAT(HostList::Parse(text).error().message, HasSubstr("over 100000")) << text;
}

}  // namespace
}  // namespace gpuward
