// The numbers and column heads that DCGM has for the fields in model/dcgm.
#pragma once

#include <span>
#include <string>
#include <string_view>

#include "model/catalogue/dcgm.h"

namespace gpuward::compat::dcgmi {

struct Field {
  /// As dmon writes it.
  std::string ValueOf(const DcgmEntity& entity) const;

  int id;
  std::string_view name;  ///< In model/dcgm, after "DCGM_FI_".
  std::string_view long_name;
  std::string_view short_name;
  std::size_t width;
  std::string_view unit = {};
};

/// In the order of their IDs.
std::span<const Field> Fields();

}  // namespace gpuward::compat::dcgmi
