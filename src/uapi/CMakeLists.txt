add_library(uapi INTERFACE)

if(GPUWARD_PEERS)
  file(GLOB kernel_headers ${GPUWARD_PEERS}/*-conda-linux-gnu/sysroot/usr/include/drm)
  find_path(DRM_INCLUDE_DIR xe_drm.h REQUIRED NO_DEFAULT_PATH PATHS ${kernel_headers})
  gpuward_test(uapi abi_test.cc)
  target_include_directories(uapi_test SYSTEM PRIVATE ${DRM_INCLUDE_DIR})
endif()
