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
  const DcgmField* field;
  std::string long_name;
  std::string short_name;
  std::size_t width;
  std::string_view unit;
};

/// Returns all the fields, sorted by ID.
std::span<const DmonField> DmonFields();

}  // namespace gpuward::compat::dcgmi
