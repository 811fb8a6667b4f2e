// The table of DCGM's fields, which `DcgmFields` returns. Names, aliases and units are those of
// DCGM 4.6.
#pragma once

#include <vector>

#include "model/catalogue/dcgm.h"

namespace gpuward {

/// DCGM has fields with a port's number in their names for this many NVLink ports.
inline constexpr int kDcgmNumberedPorts = 18;

inline constexpr std::string_view kDcgmXidCount = "DCGM_EXP_XID_ERRORS_COUNT";
inline constexpr std::string_view kDcgmClockEventCount = "DCGM_EXP_CLOCK_EVENTS_COUNT";
inline constexpr std::string_view kDcgmHealthStatus = "DCGM_EXP_GPU_HEALTH_STATUS";
inline constexpr std::string_view kDcgmPeerStatus = "DCGM_EXP_P2P_STATUS";

/// Builds the table. Only `DcgmFields` calls this.
std::vector<DcgmField> MakeDcgmFields();

}  // namespace gpuward
