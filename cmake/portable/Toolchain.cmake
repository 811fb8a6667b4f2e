# Builds for glibc 2.17 and later. GPUWARD_PORTABLE is the conda-forge environment that
# scripts/package makes: an old C library, and the libraries that were built against it.

list(APPEND CMAKE_TRY_COMPILE_PLATFORM_VARIABLES GPUWARD_PORTABLE)
set(triple ${CMAKE_HOST_SYSTEM_PROCESSOR}-conda-linux-gnu)
file(GLOB gcc ${GPUWARD_PORTABLE}/lib/gcc/${triple}/*)

set(CMAKE_CXX_COMPILER_TARGET ${triple})
set(CMAKE_CXX_FLAGS_INIT
    "--sysroot=${GPUWARD_PORTABLE}/${triple}/sysroot --gcc-install-dir=${gcc} -pthread")
# The C++ runtime takes no lock unless libpthread is loaded, and refers to it only weakly.
foreach(kind EXE SHARED MODULE)
  set(CMAKE_${kind}_LINKER_FLAGS_INIT
      "-fuse-ld=lld -static-libgcc -Wl,--exclude-libs,ALL,--no-as-needed -lpthread")
  string(APPEND CMAKE_${kind}_LINKER_FLAGS_INIT " -static-libstdc++ -Wno-unused-command-line-argument")
endforeach()
