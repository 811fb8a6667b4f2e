// The constant table of the fields that `dcgmi dmon` can show. model/catalogue/dcgm.h computes
// their values.
#pragma once

#include <span>
#include <string>
#include <string_view>

#include "model/catalogue/dcgm.h"

namespace gpuward::compat::dcgmi {

/// A field's ID and column layout, as DCGM defines them.
struct DmonField {
  /// Returns the field's value, formatted as dmon prints it.
  std::string ValueOf(const DcgmEntity& entity) const;

  int id;
  std::string_view name;  ///< The name in model/catalogue/dcgm.h, without "DCGM_FI_".
  std::string_view long_name;
  std::string_view short_name;
  std::size_t width;
  std::string_view unit = {};
};

/// Returns all the fields, sorted by ID.
std::span<const DmonField> DmonFields();

}  // namespace gpuward::compat::dcgmi
