// Lets the fronts' tables name either a metric or an NVIDIA GPU's property.
#pragma once

#include <utility>

#include "compat/device_listing.h"
#include "library/stored_tables.h"

namespace gpuward::compat {

/// A number that can be read from a device.
class Quantity {
 public:
  // NOLINTBEGIN(google-explicit-constructor): a table's row names a metric or a property directly.
  constexpr Quantity(Metric metric) : id_(std::to_underlying(metric)), is_property_(false) {}
  constexpr Quantity(Property property) : id_(std::to_underlying(property)), is_property_(true) {}
  // NOLINTEND(google-explicit-constructor)

  gpuward_reading ReadFrom(const gpuward_device& device) const {
    return is_property_ ? library::ReadProperty(device, static_cast<Property>(id_))
                        : ValueOf(device, static_cast<Metric>(id_));
  }

 private:
  std::uint16_t id_;
  bool is_property_;
};

}  // namespace gpuward::compat
