// How NVIDIA's driver numbers the files in /dev/nvidia-caps.
#pragma once

namespace gpuward {

/// After three of its own, each GPU has fifteen GPU instances of eight compute instances each.
/// `gpu` is the device's minor, and `compute` is -1 for the GPU instance's own file.
constexpr int UsualMigMinor(int gpu, int instance, int compute) {
  return 3 + 135 * gpu + 9 * instance + 1 + compute;
}

}  // namespace gpuward
