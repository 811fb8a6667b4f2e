// What a site charges for its GPUs, from the config file's `prices` section.
#pragma once

#include <optional>
#include <string>
#include <vector>

namespace gpuward {

/// The price of an hour on each GPU whose model's name has `model` as whole words, in any case. An
/// empty `model` fits every name.
struct GpuHourPrice {
  std::string model;
  double price = 0;
};

struct Prices {
  bool AreSet() const { return !gpu_hour.empty() || kilowatt_hour; }

  std::string currency = {};                ///< A label for the costs. It may be empty.
  std::vector<GpuHourPrice> gpu_hour = {};  ///< The longest `model` that fits a GPU applies.
  std::optional<double> kilowatt_hour = {};
};

}  // namespace gpuward
