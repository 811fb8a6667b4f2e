#include "kube/volcano/annotations.h"

#include <algorithm>

#include <gtest/gtest.h>
#include <rapidcheck/gtest.h>

#include "base/text/strings.h"

namespace gpuward::kube::volcano {
namespace {

rc::Gen<std::string> TextOf(const std::string& characters) {
  return rc::gen::container<std::string>(rc::gen::elementOf(characters));
}

VgpuShares AnyShares() {
  const auto amount = rc::gen::inRange<std::int64_t>(0, std::int64_t{INT32_MAX} + 1);
  VgpuShares shares(*rc::gen::inRange(1, 6));
  for (std::vector<VgpuShare>& list : shares) {
    for (int count = *rc::gen::inRange(0, 9); count > 0; --count)
      list.push_back({"GPU-" + *TextOf("0123456789abcdef-[]"), "NVIDIA", *amount, *amount});
  }
  return shares;
}

TEST(VolcanoAnnotations, SharesAreReadAsTheSchedulerWritesThem) {
  const VgpuShares shares{{{"GPU-a", "NVIDIA", 3000, 50}, {"GPU-b", "NVIDIA", 3000, 50}},
                          {},
                          {{"GPU-b", "NVIDIA", 1000, 0}}};
  const std::string text = "GPU-a,NVIDIA,3000,50:GPU-b,NVIDIA,3000,50:;;GPU-b,NVIDIA,1000,0:";
  EXPECT_EQ(DecodeShares(text), shares);
  EXPECT_EQ(EncodeShares(shares), text);
}

TEST(VolcanoAnnotations, OneMalformedShareMakesTheAnnotationMalformed) {
  for (const std::string bad :
       {"GPU-b", "GPU-b,NVIDIA,1", "GPU-b,NVIDIA,1,2,3", ",NVIDIA,1,2", "GPU-b,NVIDIA,-1,0",
        "GPU-b,NVIDIA,1,x", "GPU-b,NVIDIA,1.5,0", "GPU-b,NVIDIA,2147483648,0", "GPU-b,NVIDIA,,0"})
    EXPECT_EQ(DecodeShares("GPU-a,NVIDIA,1,1:;" + bad + ":"), std::nullopt) << bad;
}

RC_GTEST_PROP(VolcanoAnnotations, SharesSurviveEncodingAndDecoding, ()) {
  const VgpuShares shares = AnyShares();
  RC_ASSERT(DecodeShares(EncodeShares(shares)) == shares);
}

RC_GTEST_PROP(VolcanoAnnotations, ADamagedTextIsRefusedOrMeansOneThing, ()) {
  std::string text = EncodeShares(AnyShares());
  const std::size_t at = *rc::gen::inRange<std::size_t>(0, text.size() + 1);
  text.replace(at, *rc::gen::inRange(0, 3), (*TextOf(",:;-09x ")).substr(0, 3));
  if (const auto shares = DecodeShares(text)) {
    RC_ASSERT(std::ssize(*shares) == std::ranges::count(text, ';') + 1);
    RC_ASSERT(DecodeShares(EncodeShares(*shares)) == shares);
  }
}

// The test splits the text as the scheduler does: at colons, and then at commas.
RC_GTEST_PROP(VolcanoAnnotations, NoNameShiftsTheFieldsOfTheRegister, ()) {
  std::vector<RegisteredGpu> gpus(*rc::gen::inRange(0, 9));
  for (RegisteredGpu& gpu : gpus)
    gpu = {"GPU-" + *TextOf("0a-"), *rc::gen::positive<int>(), *rc::gen::positive<int>(),
           *TextOf("A1 ,:;\"")};
  const std::string text = EncodeRegister(gpus);
  const auto entries = Split(text, ':');
  RC_ASSERT(entries.size() == gpus.size() + 1 && entries.back().empty());
  for (std::size_t i = 0; i < gpus.size(); ++i) {
    const auto fields = Split(entries[i], ',');
    RC_ASSERT(fields.size() == 6U);
    RC_ASSERT(fields[0] == gpus[i].uuid && ParseInteger(fields[1]) == gpus[i].split_count &&
              ParseInteger(fields[2]) == gpus[i].memory_units && fields[3].starts_with("NVIDIA-") &&
              fields[4] == "true" && fields[5] == "hami-core");
  }
}

}  // namespace
}  // namespace gpuward::kube::volcano
