#include "agent/health/kernel_log/kernel_log.h"

#include <sys/mman.h>

#include <gtest/gtest.h>

#include "agent/health/kernel_log/xid_merger.h"

namespace gpuward::agent {
namespace {

using namespace std::chrono_literals;

std::optional<Xid> Parsed(const std::string& message) {
  const std::string line = "4,17,2000000,-;" + message;
  const auto record = ParseKernelRecord(line);
  return record ? XidOf(*record) : std::nullopt;
}

TEST(KernelLog, ParsesTheXidFormatOfEachDriverVersion) {
  EXPECT_EQ(Parsed("NVRM: Xid (0000:03:00): 14, Channel 1"),
            (Xid{14, 2s, "0000:03:00", {}, {}, "", "Channel 1"}));
  EXPECT_EQ(Parsed("NVRM: Xid (PCI:0000:9B:00): 119, pid=20, name=a b, Timeout, again"),
            (Xid{119, 2s, "0000:9b:00", {}, 20, "a b", "Timeout, again"}));
  EXPECT_EQ(Parsed("NVRM: Xid (PCI:0018:01:00): 79, pid='<unknown>', name=<unknown>, Gone"),
            (Xid{79, 2s, "0018:01:00", {}, {}, "", "Gone"}));
  EXPECT_EQ(Parsed("NVRM: Xid (PCI:0000:01:00 GPU-I:05): 94, pid=7, Contained"),
            (Xid{94, 2s, "0000:01:00", 5, 7, "", "Contained"}));
}

TEST(KernelLog, AFallFromTheBusNeedsNoXidLine) {
  for (
      const char* line :
      {"NVRM: GPU 0000:18:00.0: GPU has fallen off the bus.",
       "NVRM: GPU at 0000:18:00.0 has fallen off the bus.",
       R"(NVRM: The NVIDIA GPU 0000:18:00.0\x0aNVRM: (PCI ID: 10de:2330) has\x0aNVRM: fallen off the bus)"})
    EXPECT_EQ(Parsed(line), (Xid{79, 2s, "0000:18:00"})) << line;
}

TEST(KernelLog, OtherLinesAreNotXids) {
  for (const char* line :
       {"", "NVRM: Xid (", "NVRM: Xid (PCI:zz): 48, x", "NVRM: Xid (PCI:0000:01:00): x",
        "NVRM: GPU at PCI:0000:9b:00: GPU-1", "nvidia-nvswitch0: SXid (PCI:0000:05:00.0): 12028, x",
        "audit: comm=NVRM: Xid (PCI:0000:01:00): 79, x"})
    EXPECT_EQ(Parsed(line), std::nullopt) << line;
}

TEST(KernelLog, WhatAProgramHasWrittenToTheLogIsIgnored) {
  EXPECT_TRUE(ParseKernelRecord("7,1,1,-;NVRM: Xid (PCI:0000:01:00): 79, x"));
  EXPECT_FALSE(ParseKernelRecord("12,1,1,-;NVRM: Xid (PCI:0000:01:00): 79, x"));
}

TEST(KernelLog, ARecordIsReadOnceItIsWhole) {
  const Fd file(memfd_create("kmsg", 0));
  EXPECT_TRUE(WriteAll(file.Get(),
                       "4,3,3,-;NVRM: Xid (PCI:0000:01:00): 31, x\n SUBSYSTEM=pci\n"
                       "4,4,4,-;NVRM: Xid (PCI:00"));
  KernelLog log = KernelLog::Open(fmt::format("/proc/self/fd/{}", file.Get())).value();
  const auto read_codes = [&] {
    std::vector<int> codes;
    log.Read([&](const KernelRecord& record) { codes.push_back(XidOf(record).value().code); });
    return codes;
  };
  EXPECT_EQ(read_codes(), std::vector{31});
  EXPECT_TRUE(WriteAll(file.Get(), "00:01:00): 13, x\n"));
  EXPECT_EQ(read_codes(), std::vector{13});
}

TEST(XidMerger, EachSourceConfirmsEachXidOnce) {
  XidMerger merger;
  EXPECT_TRUE(merger.IsNew("a", 13, XidMerger::kKernelLog, 1s));
  EXPECT_TRUE(merger.IsNew("a", 13, XidMerger::kKernelLog, 1s));
  EXPECT_FALSE(merger.IsNew("a", 13, 100, 2s));
  EXPECT_FALSE(merger.IsNew("a", 13, 100, 2s));
  EXPECT_FALSE(merger.IsNew("a", 13, 101, 2s));
  EXPECT_TRUE(merger.IsNew("a", 13, 100, 2s));
  EXPECT_TRUE(merger.IsNew("b", 13, 102, 2s));
  EXPECT_TRUE(merger.IsNew("a", 13, 102, 60s));
}

TEST(XidMerger, AnXidThatComesBackAfterAResetIsNewWithOrWithoutTheKernelLog) {
  XidMerger merger;
  EXPECT_TRUE(merger.IsNew("a", 48, 100, 1s));
  merger.NoteReset("a");
  EXPECT_FALSE(merger.IsNew("a", 48, XidMerger::kKernelLog, 1s));
  EXPECT_TRUE(merger.IsNew("a", 48, 101, 9s));
  EXPECT_FALSE(merger.IsNew("a", 48, XidMerger::kKernelLog, 9s));
}

}  // namespace
}  // namespace gpuward::agent
