// The conditions that `dcgmi policy` can listen for.
#pragma once

#include <map>

#include "base/enum_names.h"

namespace gpuward::compat::dcgmi {

/// The order is DCGM's. The group file stores the names.
enum class PolicyCondition { kEcc, kPcie, kRetiredPages, kTemperature, kPower, kNvlink, kXid };
constexpr auto EnumNamesOf(PolicyCondition) {
  return NameList("ecc", "pcie", "retired_pages", "temperature", "power", "nvlink", "xid");
}

/// The conditions of one GPU, each with its limit. A condition that takes no limit has 0.
using PolicyConditions = std::map<PolicyCondition, int>;

}  // namespace gpuward::compat::dcgmi
