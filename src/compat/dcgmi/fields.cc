#include "compat/dcgmi/fields.h"

#include <array>

#include "compat/dcgmi/output.h"

namespace gpuward::compat::dcgmi {
namespace {

constexpr auto kFields = std::to_array<DmonField>({
    {1, "DRIVER_VERSION", "driver_version", "DRVER", 7, "#"},
    {2, "NVML_VERSION", "nvml_version", "NVVER", 7, "#"},
    {4, "DEV_COUNT", "device_count", "DVCNT", 5},
    {50, "DEV_NAME", "name", "DVNAM", 20},
    {51, "DEV_BRAND", "brand", "DVBRN", 10},
    {52, "DEV_NVML_INDEX", "nvml_index", "NVIDX", 5},
    {53, "DEV_SERIAL", "serial_number", "SRNUM", 16},
    {54, "DEV_UUID", "uuid", "UUID#", 40},
    {55, "DEV_MINOR_NUMBER", "minor_number", "MNNUM", 5},
    {57, "DEV_PCI_BUSID", "pci_busid", "PCBID", 20, "#"},
    {65, "DEV_COMPUTE_MODE", "compute_mode", "CMMOD", 5},
    {66, "DEV_PERSISTENCE_MODE", "persistance_mode", "PMMOD", 5},
    {67, "DEV_MIG_MODE", "mig_mode", "MGMOD", 5},
    {85, "DEV_VBIOS_VERSION", "vbios_version", "VBVER", 16},
    {100, "DEV_SM_CLOCK", "sm_clock", "SMCLK", 5},
    {101, "DEV_MEM_CLOCK", "memory_clock", "MMCLK", 5},
    {102, "DEV_VIDEO_CLOCK", "video_clock", "VICLK", 5},
    {112, "DEV_CLOCK_THROTTLE_REASONS", "current_clocks_event_reasons", "DVCCTR", 20},
    {113, "DEV_MAX_SM_CLOCK", "sm_max_clock", "SMMAX", 5},
    {114, "DEV_MAX_MEM_CLOCK", "memory_max_clock", "MMMAX", 5},
    {140, "DEV_MEMORY_TEMP", "memory_temp", "MMTMP", 10, "C"},
    {150, "DEV_GPU_TEMP", "gpu_temp", "TMPTR", 5, " C"},
    {155, "DEV_POWER_USAGE", "power_usage", "POWER", 10, " W"},
    {156, "DEV_TOTAL_ENERGY_CONSUMPTION", "total_energy_consumption", "TOTEC", 16, " mJ"},
    {157, "DEV_POWER_USAGE_INSTANT", "power_usage_instant", "POWINST", 10, " W"},
    {158, "DEV_SLOWDOWN_TEMP", "slowdown_temp", "SDTMP", 5, " C"},
    {159, "DEV_SHUTDOWN_TEMP", "shutdown_temp", "SHTMP", 5, " C"},
    {160, "DEV_POWER_MGMT_LIMIT", "power_management_limit", "PMLMT", 10, " W"},
    {164, "DEV_ENFORCED_POWER_LIMIT", "enforced_power_limit", "EPLMT", 10, " W"},
    {190, "DEV_PSTATE", "pstate", "PSTAT", 5},
    {191, "DEV_FAN_SPEED", "fan_speed", "FANSP", 5},
    {202, "DEV_PCIE_REPLAY_COUNTER", "pcie_replay_counter", "RPCTR", 5, "#"},
    {203, "DEV_GPU_UTIL", "gpu_utilization", "GPUTL", 10},
    {204, "DEV_MEM_COPY_UTIL", "mem_copy_utilization", "MCUTL", 10},
    {206, "DEV_ENC_UTIL", "enc_utilization", "ECUTL", 10},
    {207, "DEV_DEC_UTIL", "dec_utilization", "DCUTL", 10},
    {230, "DEV_XID_ERRORS", "xid_errors", "XIDER", 5},
    {235, "DEV_PCIE_MAX_LINK_GEN", "pcie_max_link_gen", "PCIMG", 5},
    {236, "DEV_PCIE_MAX_LINK_WIDTH", "pcie_max_link_width", "PCIMW", 5},
    {237, "DEV_PCIE_LINK_GEN", "pcie_link_gen", "PCILG", 5},
    {238, "DEV_PCIE_LINK_WIDTH", "pcie_link_width", "PCILW", 5},
    {240, "DEV_POWER_VIOLATION", "power_violation", "PVIOL", 10},
    {241, "DEV_THERMAL_VIOLATION", "thermal_violation", "TVIOL", 10},
    {242, "DEV_SYNC_BOOST_VIOLATION", "sync_boost_violation", "SBVIO", 10},
    {243, "DEV_BOARD_LIMIT_VIOLATION", "board_limit_violation", "BLVIO", 20},
    {244, "DEV_LOW_UTIL_VIOLATION", "low_util_violation", "LUVIO", 20},
    {245, "DEV_RELIABILITY_VIOLATION", "reliability_violation", "RVIOL", 20},
    {250, "DEV_FB_TOTAL", "fb_total", "FBTTL", 10},
    {251, "DEV_FB_FREE", "fb_free", "FBFRE", 10},
    {252, "DEV_FB_USED", "fb_used", "FBUSD", 10},
    {253, "DEV_FB_RESERVED", "fb_resv", "FBRSV", 10},
    {254, "DEV_FB_USED_PERCENT", "fb_USDP", "FBUSP", 10},
    {300, "DEV_ECC_CURRENT", "ecc", "ECCUR", 5},
    {310, "DEV_ECC_SBE_VOL_TOTAL", "ecc_sbe_volatile_total", "ESVTL", 5},
    {311, "DEV_ECC_DBE_VOL_TOTAL", "ecc_dbe_volatile_total", "EDVTL", 5},
    {312, "DEV_ECC_SBE_AGG_TOTAL", "ecc_sbe_aggregate_total", "ESATL", 5},
    {313, "DEV_ECC_DBE_AGG_TOTAL", "ecc_dbe_aggregate_total", "EDATL", 5},
    {390, "DEV_RETIRED_SBE", "retired_pages_sbe", "RPSBE", 16},
    {391, "DEV_RETIRED_DBE", "retired_pages_dbe", "RPDBE", 16},
    {392, "DEV_RETIRED_PENDING", "retired_pages_pending", "RPPEN", 10},
    {393, "DEV_UNCORRECTABLE_REMAPPED_ROWS", "uncorrectable_remapped_rows", "URMPS", 10},
    {394, "DEV_CORRECTABLE_REMAPPED_ROWS", "correctable_remapped_rows", "CRMPS", 10},
    {395, "DEV_ROW_REMAP_FAILURE", "row_remap_failure", "RRF", 20},
    {396, "DEV_ROW_REMAP_PENDING", "row_remap_pending", "RRP", 20},
    {409, "DEV_NVLINK_CRC_FLIT_ERROR_COUNT_TOTAL", "nvlink_flit_crc_error_count_total", "NFELT",
     20},
    {419, "DEV_NVLINK_CRC_DATA_ERROR_COUNT_TOTAL", "nvlink_data_crc_error_count_total", "NDELT",
     20},
    {429, "DEV_NVLINK_REPLAY_ERROR_COUNT_TOTAL", "nvlink_replay_error_count_total", "NRELT", 20},
    {439, "DEV_NVLINK_RECOVERY_ERROR_COUNT_TOTAL", "nvlink_recovery_error_count_total", "NRCLT",
     20},
    {449, "DEV_NVLINK_BANDWIDTH_TOTAL", "nvlink_throughput_total", "NBWLT", 20, "MB/s"},
    {526, "DEV_VGPU_LICENSE_STATUS", "vgpu_instance_license_status", "VLCST", 5},
    {1001, "PROF_GR_ENGINE_ACTIVE", "gr_engine_active", "GRACT", 5},
    {1002, "PROF_SM_ACTIVE", "sm_active", "SMACT", 5},
    {1003, "PROF_SM_OCCUPANCY", "sm_occupancy", "SMOCC", 5},
    {1004, "PROF_PIPE_TENSOR_ACTIVE", "tensor_active", "TENSO", 5},
    {1005, "PROF_DRAM_ACTIVE", "dram_active", "DRAMA", 5},
    {1006, "PROF_PIPE_FP64_ACTIVE", "fp64_active", "FP64A", 5},
    {1007, "PROF_PIPE_FP32_ACTIVE", "fp32_active", "FP32A", 5},
    {1008, "PROF_PIPE_FP16_ACTIVE", "fp16_active", "FP16A", 5},
    {1009, "PROF_PCIE_TX_BYTES", "pcie_tx_bytes", "PCITX", 20},
    {1010, "PROF_PCIE_RX_BYTES", "pcie_rx_bytes", "PCIRX", 20},
    {1011, "PROF_NVLINK_TX_BYTES", "nvlink_tx_bytes", "NVLTX", 20},
    {1012, "PROF_NVLINK_RX_BYTES", "nvlink_rx_bytes", "NVLRX", 20},
    {1013, "PROF_PIPE_TENSOR_IMMA_ACTIVE", "tensor_imma_active", "TIMMA", 5},
    {1014, "PROF_PIPE_TENSOR_HMMA_ACTIVE", "tensor_hmma_active", "THMMA", 5},
    {1015, "PROF_PIPE_TENSOR_DFMA_ACTIVE", "tensor_dfma_active", "TDFMA", 5},
    {1016, "PROF_PIPE_INT_ACTIVE", "integer_active", "INTAC", 5},
});

}  // namespace

std::string DmonField::ValueOf(const DcgmEntity& entity) const {
  const DcgmField* field = FindDcgmField(fmt::format("DCGM_FI_{}", name));
  if (field == nullptr) return kAbsent;
  if (field->text) {
    const std::string text = field->text(entity);
    return text.empty() ? kAbsent : text;
  }
  const std::optional<double> number = field->NumberOf(entity);
  return number ? fmt::format("{:.{}f}", *number, field->dcgm.fractional ? 3 : 0) : kAbsent;
}

std::span<const DmonField> DmonFields() { return kFields; }

}  // namespace gpuward::compat::dcgmi
