// How NVIDIA's driver numbers the files in /dev/nvidia-caps.
#pragma once

namespace gpuward {

/// Computes the minor number of a MIG instance's file, for use when the driver's own table cannot
/// be read. The driver keeps the first three minors. Each GPU then has fifteen GPU instances, and
/// each of those has one file for itself and eight for its compute instances. `gpu` is the N of
/// /dev/nvidiaN, and `compute` is -1 for the GPU instance's own file.
constexpr int DefaultMigMinor(int gpu, int instance, int compute) {
  return 3 + 135 * gpu + 9 * instance + 1 + compute;
}

}  // namespace gpuward
