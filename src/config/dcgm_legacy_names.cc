#include "config/dcgm_legacy_names.h"

#include <array>

namespace gpuward::config {
namespace {

struct LegacyName {
  std::string_view name;   ///< The part after "dcgm_".
  std::string_view field;  ///< The part after "DCGM_FI_".
};

constexpr auto kLegacyNames = std::to_array<LegacyName>({
    {"board_limit_violation", "DEV_BOARD_LIMIT_VIOLATION"},
    {"dec_utilization", "DEV_DEC_UTIL"},
    {"ecc_dbe_aggregate_total", "DEV_ECC_DBE_AGG_TOTAL"},
    {"ecc_dbe_volatile_total", "DEV_ECC_DBE_VOL_TOTAL"},
    {"ecc_sbe_aggregate_total", "DEV_ECC_SBE_AGG_TOTAL"},
    {"ecc_sbe_volatile_total", "DEV_ECC_SBE_VOL_TOTAL"},
    {"enc_utilization", "DEV_ENC_UTIL"},
    {"fb_free", "DEV_FB_FREE"},
    {"fb_used", "DEV_FB_USED"},
    {"fi_prof_dram_active", "PROF_DRAM_ACTIVE"},
    {"fi_prof_gr_engine_active", "PROF_GR_ENGINE_ACTIVE"},
    {"fi_prof_pcie_rx_bytes", "PROF_PCIE_RX_BYTES"},
    {"fi_prof_pcie_tx_bytes", "PROF_PCIE_TX_BYTES"},
    {"fi_prof_pipe_tensor_active", "PROF_PIPE_TENSOR_ACTIVE"},
    {"fi_prof_sm_active", "PROF_SM_ACTIVE"},
    {"fi_prof_sm_occupancy", "PROF_SM_OCCUPANCY"},
    {"gpu_temp", "DEV_GPU_TEMP"},
    {"gpu_utilization", "DEV_GPU_UTIL"},
    {"low_util_violation", "DEV_LOW_UTIL_VIOLATION"},
    {"mem_copy_utilization", "DEV_MEM_COPY_UTIL"},
    {"memory_clock", "DEV_MEM_CLOCK"},
    {"memory_temp", "DEV_MEMORY_TEMP"},
    {"nvlink_bandwidth_total", "DEV_NVLINK_BANDWIDTH_TOTAL"},
    {"nvlink_data_crc_error_count_total", "DEV_NVLINK_CRC_DATA_ERROR_COUNT_TOTAL"},
    {"nvlink_flit_crc_error_count_total", "DEV_NVLINK_CRC_FLIT_ERROR_COUNT_TOTAL"},
    {"nvlink_recovery_error_count_total", "DEV_NVLINK_RECOVERY_ERROR_COUNT_TOTAL"},
    {"nvlink_replay_error_count_total", "DEV_NVLINK_REPLAY_ERROR_COUNT_TOTAL"},
    {"pcie_replay_counter", "DEV_PCIE_REPLAY_COUNTER"},
    {"pcie_rx_throughput", "DEV_PCIE_RX_THROUGHPUT"},
    {"pcie_tx_throughput", "DEV_PCIE_TX_THROUGHPUT"},
    {"power_usage", "DEV_POWER_USAGE"},
    {"power_violation", "DEV_POWER_VIOLATION"},
    {"reliability_violation", "DEV_RELIABILITY_VIOLATION"},
    {"retired_pages_dbe", "DEV_RETIRED_DBE"},
    {"retired_pages_pending", "DEV_RETIRED_PENDING"},
    {"retired_pages_sbe", "DEV_RETIRED_SBE"},
    {"sm_clock", "DEV_SM_CLOCK"},
    {"sync_boost_violation", "DEV_SYNC_BOOST_VIOLATION"},
    {"thermal_violation", "DEV_THERMAL_VIOLATION"},
    {"total_energy_consumption", "DEV_TOTAL_ENERGY_CONSUMPTION"},
    {"xid_errors", "DEV_XID_ERRORS"},
});

}  // namespace

std::optional<std::string> FieldOfLegacyName(std::string_view name) {
  constexpr std::string_view kPrefix = "dcgm_";
  if (!name.starts_with(kPrefix)) return std::nullopt;
  for (const LegacyName& legacy : kLegacyNames) {
    if (legacy.name == name.substr(kPrefix.size())) return "DCGM_FI_" + std::string(legacy.field);
  }
  return std::nullopt;
}

}  // namespace gpuward::config
