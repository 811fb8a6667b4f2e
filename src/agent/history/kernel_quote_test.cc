#include "agent/history/kernel_quote.h"

#include <gtest/gtest.h>

namespace gpuward::agent {
namespace {

std::string QuoteOf(std::string line) {
  return KernelQuoteOf({.kind = EventKind::kKernel, .detail = std::move(line)});
}

TEST(KernelQuote, ALineThatNamesNoProcessIsKeptWhole) {
  for (const char* line :
       {"amdgpu 0000:19:00.0: amdgpu: 2 uncorrectable hardware errors detected in umc block",
        "pcieport 0000:18:00.0: PCIe Bus Error: severity=Uncorrected (Fatal), type=Physical Layer"})
    EXPECT_EQ(QuoteOf(line), line);
}

TEST(KernelQuote, EachDriversWayOfNamingAProcessIsRemoved) {
  EXPECT_EQ(
      QuoteOf("amdgpu: page fault (src_id:0 pasid:9, for process ada pid 7 thread ada pid 8)"),
      "amdgpu: page fault (src_id:0 pasid:9, [process removed]");
  EXPECT_EQ(QuoteOf("i915 0000:1c:00.0: [drm] GPU HANG: ecode 12:1:0020fffe, in a in b [4242]"),
            "i915 0000:1c:00.0: [drm] GPU HANG: ecode 12:1:0020fffe, [process removed]");
  EXPECT_EQ(QuoteOf("xe 0000:1c:00.0: [drm] Timedout job: seqno=4, flags=0x0 in ada [42]"),
            "xe 0000:1c:00.0: [drm] Timedout job: seqno=4, flags=0x0 [process removed]");
  EXPECT_EQ(KernelQuoteOf({.kind = EventKind::kXid, .detail = "Ch 8, pid=7, name=ada"}),
            "Ch 8, [process removed]");
}

TEST(KernelQuote, TheRestOfANameWithACommaIsRemoved) {
  EXPECT_EQ(KernelQuoteOf({.kind = EventKind::kXid,
                           .process = Process{.pid = 7, .name = "run, ada"},
                           .detail = "ada, Ch 00000008"}),
            "Ch 00000008");
}

TEST(KernelQuote, OtherEventsQuoteNothing) {
  EXPECT_EQ(KernelQuoteOf({.kind = EventKind::kCleared, .detail = "ada has cleared it"}), "");
}

}  // namespace
}  // namespace gpuward::agent
