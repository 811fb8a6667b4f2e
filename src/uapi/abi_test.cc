// Checks gpuward's declarations against the kernel's own headers.

#include <i915_drm.h>
#include <xe_drm.h>

#include <cstddef>
#include <utility>

#include <gtest/gtest.h>

#include "uapi/intel.h"

namespace gpuward::uapi {
namespace {

#define EXPECT_FIELD(ours, our_field, theirs, their_field)             \
  EXPECT_EQ(offsetof(ours, our_field), offsetof(theirs, their_field)); \
  EXPECT_EQ(sizeof(std::declval<ours>().our_field), sizeof(std::declval<theirs>().their_field))

TEST(Abi, I915IsDeclaredAsTheKernelHasIt) {
  EXPECT_EQ(i915::kQuery, DRM_IOCTL_I915_QUERY);
  EXPECT_EQ(i915::kThrottle, DRM_IOCTL_I915_GEM_THROTTLE);
  EXPECT_EQ(i915::kMemoryRegions, DRM_I915_QUERY_MEMORY_REGIONS);
  EXPECT_EQ(i915::kClassShift, I915_PMU_CLASS_SHIFT);
  EXPECT_EQ(i915::kInstanceShift, I915_PMU_SAMPLE_BITS);
  EXPECT_EQ(static_cast<int>(MemoryClass::kDevice), I915_MEMORY_CLASS_DEVICE);

  EXPECT_FIELD(i915::Query, item_count, drm_i915_query, num_items);
  EXPECT_FIELD(i915::Query, items, drm_i915_query, items_ptr);
  EXPECT_EQ(sizeof(i915::QueryItem), sizeof(drm_i915_query_item));
  EXPECT_FIELD(i915::QueryItem, id, drm_i915_query_item, query_id);
  EXPECT_FIELD(i915::QueryItem, length, drm_i915_query_item, length);
  EXPECT_FIELD(i915::QueryItem, data, drm_i915_query_item, data_ptr);
  EXPECT_EQ(sizeof(i915::ListHead), offsetof(drm_i915_query_memory_regions, regions));
  EXPECT_EQ(sizeof(i915::MemoryRegion), sizeof(drm_i915_memory_region_info));
  EXPECT_FIELD(i915::MemoryRegion, memory_class, drm_i915_memory_region_info, region.memory_class);
  EXPECT_FIELD(i915::MemoryRegion, size, drm_i915_memory_region_info, probed_size);
  EXPECT_FIELD(i915::MemoryRegion, unallocated, drm_i915_memory_region_info, unallocated_size);
}

TEST(Abi, XeIsDeclaredAsTheKernelHasIt) {
  EXPECT_EQ(xe::kQuery, DRM_IOCTL_XE_DEVICE_QUERY);
  EXPECT_EQ(xe::kEngines, DRM_XE_DEVICE_QUERY_ENGINES);
  EXPECT_EQ(xe::kMemoryRegions, DRM_XE_DEVICE_QUERY_MEM_REGIONS);
  EXPECT_EQ(static_cast<int>(MemoryClass::kDevice), DRM_XE_MEM_REGION_CLASS_VRAM);

  EXPECT_FIELD(xe::Query, id, drm_xe_device_query, query);
  EXPECT_FIELD(xe::Query, size, drm_xe_device_query, size);
  EXPECT_FIELD(xe::Query, data, drm_xe_device_query, data);
  EXPECT_EQ(sizeof(xe::ListHead), offsetof(drm_xe_query_engines, engines));
  EXPECT_EQ(sizeof(xe::ListHead), offsetof(drm_xe_query_mem_regions, mem_regions));
  EXPECT_EQ(sizeof(xe::Engine), sizeof(drm_xe_engine));
  EXPECT_FIELD(xe::Engine, engine_class, drm_xe_engine, instance.engine_class);
  EXPECT_FIELD(xe::Engine, instance, drm_xe_engine, instance.engine_instance);
  EXPECT_FIELD(xe::Engine, gt, drm_xe_engine, instance.gt_id);
  EXPECT_EQ(sizeof(xe::MemoryRegion), sizeof(drm_xe_mem_region));
  EXPECT_FIELD(xe::MemoryRegion, memory_class, drm_xe_mem_region, mem_class);
  EXPECT_FIELD(xe::MemoryRegion, size, drm_xe_mem_region, total_size);
  EXPECT_FIELD(xe::MemoryRegion, used, drm_xe_mem_region, used);
}

TEST(Abi, BothDriversNumberTheirEnginesAlike) {
  const auto expect = [](EngineClass ours, int i915, int xe) {
    EXPECT_EQ(static_cast<int>(ours), i915);
    EXPECT_EQ(static_cast<int>(ours), xe);
  };
  expect(EngineClass::kRender, I915_ENGINE_CLASS_RENDER, DRM_XE_ENGINE_CLASS_RENDER);
  expect(EngineClass::kCopy, I915_ENGINE_CLASS_COPY, DRM_XE_ENGINE_CLASS_COPY);
  expect(EngineClass::kVideo, I915_ENGINE_CLASS_VIDEO, DRM_XE_ENGINE_CLASS_VIDEO_DECODE);
  expect(EngineClass::kVideoEnhance, I915_ENGINE_CLASS_VIDEO_ENHANCE,
         DRM_XE_ENGINE_CLASS_VIDEO_ENHANCE);
  expect(EngineClass::kCompute, I915_ENGINE_CLASS_COMPUTE, DRM_XE_ENGINE_CLASS_COMPUTE);
}

}  // namespace
}  // namespace gpuward::uapi
