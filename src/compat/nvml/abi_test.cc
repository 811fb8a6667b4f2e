// Checks the NVML front's own declarations against NVIDIA's nvml.h.

#define NVML_NO_UNVERSIONED_FUNC_DEFS
#include "compat/nvml/abi.h"

#include <nvml.h>

#include <cstddef>
#include <string>
#include <type_traits>
#include <utility>
#include <vector>

#include <gtest/gtest.h>

#pragma clang diagnostic ignored "-Wdeprecated-declarations"

namespace gpuward::nvml {
namespace {

/// Describes a parameter as "4" or "*8": a star for each pointer, and then the size of the type at
/// the end, which a handle lacks.
template <typename T>
std::string ShapeOf() {
  if constexpr (std::is_pointer_v<T>) {
    return "*" + ShapeOf<std::remove_pointer_t<T>>();
  } else if constexpr (requires { sizeof(T); }) {
    return std::to_string(sizeof(T));
  } else {
    return "";
  }
}

template <typename Status, typename... Parameters>
std::vector<std::string> ShapesOf(std::type_identity<Status(Parameters...)>) {
  return {ShapeOf<Parameters>()...};
}

TEST(NvmlFrontAbi, EveryParameterHasTheSizeInTheHeader) {
#define EXPECT_PARAMETERS(name, parameters)                       \
  EXPECT_EQ(ShapesOf(std::type_identity<Return parameters>()),    \
            ShapesOf(std::type_identity<decltype(nvml##name)>())) \
      << #name;
  GPUWARD_NVML_FRONT_FUNCTIONS(EXPECT_PARAMETERS);
}

#define EXPECT_MEMBER(Ours, ours, Theirs, theirs)                          \
  EXPECT_EQ(std::pair(offsetof(Ours, ours), sizeof(decltype(Ours::ours))), \
            std::pair(offsetof(Theirs, theirs), sizeof(decltype(Theirs::theirs))))

TEST(NvmlFrontAbi, EveryMemberHasTheOffsetAndSizeInTheHeader) {
  EXPECT_MEMBER(Uuid, type, nvmlUUID_v1_t, type);
  EXPECT_MEMBER(Uuid, value, nvmlUUID_v1_t, value);
  EXPECT_MEMBER(FanRate, fan, nvmlFanSpeedInfo_v1_t, fan);
  EXPECT_MEMBER(FanRate, rpm, nvmlFanSpeedInfo_v1_t, speed);
  EXPECT_MEMBER(ProcessDetail, pid, nvmlProcessDetail_v1_t, pid);
  EXPECT_MEMBER(ProcessDetail, used_memory, nvmlProcessDetail_v1_t, usedGpuMemory);
  EXPECT_MEMBER(ProcessDetail, gpu_instance, nvmlProcessDetail_v1_t, gpuInstanceId);
  EXPECT_MEMBER(ProcessDetail, compute_instance, nvmlProcessDetail_v1_t, computeInstanceId);
  EXPECT_MEMBER(ProcessDetail, protected_memory, nvmlProcessDetail_v1_t, usedGpuCcProtectedMemory);
  EXPECT_MEMBER(ProcessDetailList, mode, nvmlProcessDetailList_v1_t, mode);
  EXPECT_MEMBER(ProcessDetailList, count, nvmlProcessDetailList_v1_t, numProcArrayEntries);
  EXPECT_MEMBER(ProcessDetailList, processes, nvmlProcessDetailList_v1_t, procArray);
  EXPECT_MEMBER(ProcessUsage, timestamp, nvmlProcessUtilizationInfo_v1_t, timeStamp);
  EXPECT_MEMBER(ProcessUsage, pid, nvmlProcessUtilizationInfo_v1_t, pid);
  EXPECT_MEMBER(ProcessUsage, sm, nvmlProcessUtilizationInfo_v1_t, smUtil);
  EXPECT_MEMBER(ProcessUsage, memory, nvmlProcessUtilizationInfo_v1_t, memUtil);
  EXPECT_MEMBER(ProcessUsage, encoder, nvmlProcessUtilizationInfo_v1_t, encUtil);
  EXPECT_MEMBER(ProcessUsage, decoder, nvmlProcessUtilizationInfo_v1_t, decUtil);
  EXPECT_MEMBER(ProcessUsageList, count, nvmlProcessesUtilizationInfo_v1_t, processSamplesCount);
  EXPECT_MEMBER(ProcessUsageList, last_seen, nvmlProcessesUtilizationInfo_v1_t, lastSeenTimeStamp);
  EXPECT_MEMBER(ProcessUsageList, samples, nvmlProcessesUtilizationInfo_v1_t, procUtilArray);
  EXPECT_EQ(VersionWord<Uuid>(1), nvmlUUID_v1);
  EXPECT_EQ(VersionWord<FanRate>(1), nvmlFanSpeedInfo_v1);
  EXPECT_EQ(VersionWord<ProcessDetailList>(1), nvmlProcessDetailList_v1);
  EXPECT_EQ(VersionWord<ProcessUsageList>(1), nvmlProcessesUtilizationInfo_v1);
  EXPECT_EQ(VersionWord<PlatformInfo>(1), nvmlPlatformInfo_v1);
  EXPECT_EQ(sizeof(ProcessDetail), sizeof(nvmlProcessDetail_v1_t));
  EXPECT_EQ(sizeof(ProcessUsage), sizeof(nvmlProcessUtilizationInfo_v1_t));
}

TEST(NvmlFrontAbi, TheErrorCountsAreInTheOrderOfTheirLocations) {
  const auto offset = [](nvmlMemoryLocation_t location) { return location * sizeof(Uint64); };
  EXPECT_EQ(offset(NVML_MEMORY_LOCATION_L1_CACHE), offsetof(nvmlEccErrorCounts_t, l1Cache));
  EXPECT_EQ(offset(NVML_MEMORY_LOCATION_L2_CACHE), offsetof(nvmlEccErrorCounts_t, l2Cache));
  EXPECT_EQ(offset(NVML_MEMORY_LOCATION_DRAM), offsetof(nvmlEccErrorCounts_t, deviceMemory));
  EXPECT_EQ(offset(NVML_MEMORY_LOCATION_REGISTER_FILE),
            offsetof(nvmlEccErrorCounts_t, registerFile));
}

TEST(NvmlFrontAbi, EveryConstantHasTheValueInTheHeader) {
  EXPECT_EQ(kUuidAsText, NVML_UUID_TYPE_ASCII);
  EXPECT_EQ(kUuidAsBytes, NVML_UUID_TYPE_BINARY);
  EXPECT_EQ(kPcieBus, NVML_BUS_TYPE_PCIE);
  EXPECT_EQ(kGspVersionBytes, NVML_GSP_FIRMWARE_VERSION_BUF_SIZE);
}

}  // namespace
}  // namespace gpuward::nvml
