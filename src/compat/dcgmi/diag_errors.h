// Chooses the nearest of DCGM's error codes for a result of `gpuward diag`. Scripts decide by
// these numbers whether to drain a node. These functions keep no state.
#pragma once

#include "model/catalogue/dcgm_errors.h"
#include "model/diagnostic.h"

namespace gpuward::compat::dcgmi {

/// The result's verdict is any but `pass`.
DcgmError ErrorForResult(const TestResult& result);

}  // namespace gpuward::compat::dcgmi
