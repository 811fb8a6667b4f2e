#include "compat/dcgmi/fields.h"

#include <algorithm>
#include <array>

#include "compat/dcgmi/output.h"
#include "model/catalogue/dcgm_fields.h"

namespace gpuward::compat::dcgmi {
namespace {

struct FieldRow {
  int id;
  const char* name;  ///< The name in model/catalogue/dcgm.h, without "DCGM_FI_".
  const char* long_name;
  const char* short_name;
  int width;
  const char* unit = "";
};

constexpr auto kFields = std::to_array<FieldRow>({
    {1, "DRIVER_VERSION", "driver_version", "DRVER", 7, "#"},
    {2, "NVML_VERSION", "nvml_version", "NVVER", 7, "#"},
    {3, "PROCESS_NAME", "process_name", "PRNAM", 7},
    {4, "DEV_COUNT", "device_count", "DVCNT", 5},
    {5, "CUDA_DRIVER_VERSION", "cuda_driver_version", "CDVER", 7, "#"},
    {50, "DEV_NAME", "name", "DVNAM", 20},
    {51, "DEV_BRAND", "brand", "DVBRN", 10},
    {52, "DEV_NVML_INDEX", "nvml_index", "NVIDX", 5},
    {53, "DEV_SERIAL", "serial_number", "SRNUM", 16},
    {54, "DEV_UUID", "uuid", "UUID#", 40},
    {55, "DEV_MINOR_NUMBER", "minor_number", "MNNUM", 5},
    {56, "DEV_OEM_INFOROM_VER", "oem_inforom_version", "OEMVR", 7, "#"},
    {57, "DEV_PCI_BUSID", "pci_busid", "PCBID", 20, "#"},
    {58, "DEV_PCI_COMBINED_ID", "pci_combined_id", "PCCID", 10, "#"},
    {59, "DEV_PCI_SUBSYS_ID", "pci_subsys_id", "PCSID", 10, "#"},
    {63, "DEV_CUDA_COMPUTE_CAPABILITY", "cuda_compute_capability", "DVCCC", 20},
    {64, "DEV_P2P_NVLINK_STATUS", "p2p_nvlink_status", "P2PNS", 10, "C"},
    {65, "DEV_COMPUTE_MODE", "compute_mode", "CMMOD", 5},
    {66, "DEV_PERSISTENCE_MODE", "persistance_mode", "PMMOD", 5},
    {67, "DEV_MIG_MODE", "mig_mode", "MGMOD", 5},
    {68, "DEV_CUDA_VISIBLE_DEVICES_STR", "cuda_visible_devices", "CUVID", 5},
    {69, "DEV_MIG_MAX_SLICES", "mig_max_slices", "MIGMS", 5},
    {70, "DEV_CPU_AFFINITY_0", "cpu_affinity_0", "CAFF0", 10},
    {71, "DEV_CPU_AFFINITY_1", "cpu_affinity_1", "CAFF1", 10},
    {72, "DEV_CPU_AFFINITY_2", "cpu_affinity_2", "CAFF2", 10},
    {73, "DEV_CPU_AFFINITY_3", "cpu_affinity_3", "CAFF3", 10},
    {74, "DEV_CC_MODE", "cc_mode", "CCMOD", 5},
    {80, "DEV_ECC_INFOROM_VER", "ecc_inforom_version", "EIVER", 5, "#"},
    {81, "DEV_POWER_INFOROM_VER", "power_inforom_version", "PIVER", 5, "#"},
    {82, "DEV_INFOROM_IMAGE_VER", "inforom_image_version", "IIVER", 20, "#"},
    {84, "DEV_INFOROM_CONFIG_VALID", "inforom_config_valid", "ICVLD", 20},
    {85, "DEV_VBIOS_VERSION", "vbios_version", "VBVER", 16},
    {86, "DEV_MEM_AFFINITY_0", "mem_affinity_0", "MAFF0", 5},
    {87, "DEV_MEM_AFFINITY_1", "mem_affinity_1", "MAFF1", 5},
    {88, "DEV_MEM_AFFINITY_2", "mem_affinity_2", "MAFF2", 5},
    {89, "DEV_MEM_AFFINITY_3", "mem_affinity_3", "MAFF3", 5},
    {90, "DEV_BAR1_TOTAL", "bar1_total", "B1TTL", 5},
    {92, "DEV_BAR1_USED", "bar1_used", "B1USE", 5},
    {93, "DEV_BAR1_FREE", "bar1_free", "B1FRE", 5},
    {94, "DEV_GPM_SUPPORT", "gpm_support", "GPMSPT", 5},
    {100, "DEV_SM_CLOCK", "sm_clock", "SMCLK", 5},
    {101, "DEV_MEM_CLOCK", "memory_clock", "MMCLK", 5},
    {102, "DEV_VIDEO_CLOCK", "video_clock", "VICLK", 5},
    {110, "DEV_APP_SM_CLOCK", "sm_app_clock", "SACLK", 5},
    {111, "DEV_APP_MEM_CLOCK", "mem_app_clock", "MACLK", 5},
    {112, "DEV_CLOCK_THROTTLE_REASONS", "current_clocks_event_reasons", "DVCCTR", 20},
    {113, "DEV_MAX_SM_CLOCK", "sm_max_clock", "SMMAX", 5},
    {114, "DEV_MAX_MEM_CLOCK", "memory_max_clock", "MMMAX", 5},
    {115, "DEV_MAX_VIDEO_CLOCK", "video_max_clock", "VIMAX", 5},
    {120, "DEV_AUTOBOOST", "autoboost", "ATBST", 20},
    {140, "DEV_MEMORY_TEMP", "memory_temp", "MMTMP", 10, "C"},
    {150, "DEV_GPU_TEMP", "gpu_temp", "TMPTR", 5, " C"},
    {151, "DEV_MEM_MAX_OP_TEMP", "gpu_mem_max_op_temp", "GMMOT", 5, " C"},
    {152, "DEV_GPU_MAX_OP_TEMP", "gpu_max_op_temp", "GGMOT", 5, " C"},
    {153, "DEV_GPU_TEMP_LIMIT", "gpu_temp_tlimit", "GTLIMIT", 5, " C"},
    {155, "DEV_POWER_USAGE", "power_usage", "POWER", 10, " W"},
    {156, "DEV_TOTAL_ENERGY_CONSUMPTION", "total_energy_consumption", "TOTEC", 16, " mJ"},
    {157, "DEV_POWER_USAGE_INSTANT", "power_usage_instant", "POWINST", 10, " W"},
    {158, "DEV_SLOWDOWN_TEMP", "slowdown_temp", "SDTMP", 5, " C"},
    {159, "DEV_SHUTDOWN_TEMP", "shutdown_temp", "SHTMP", 5, " C"},
    {160, "DEV_POWER_MGMT_LIMIT", "power_management_limit", "PMLMT", 10, " W"},
    {161, "DEV_POWER_MGMT_LIMIT_MIN", "power_management_limit_min", "PMMIN", 10, " W"},
    {162, "DEV_POWER_MGMT_LIMIT_MAX", "power_management_limit_max", "PMMAX", 10, " W"},
    {163, "DEV_POWER_MGMT_LIMIT_DEF", "power_management_limit_default", "PMDEF", 10, " W"},
    {164, "DEV_ENFORCED_POWER_LIMIT", "enforced_power_limit", "EPLMT", 10, " W"},
    {170, "DEV_FABRIC_MANAGER_STATUS", "fabric_manager_status", "FMSTA", 5},
    {171, "DEV_FABRIC_MANAGER_ERROR_CODE", "fabric_manager_failure_code", "FMFRC", 5},
    {172, "DEV_FABRIC_CLUSTER_UUID", "fabric_cluster_uuid", "FCUID", 16},
    {173, "DEV_FABRIC_CLIQUE_ID", "fabric_clique_id", "FMCID", 5},
    {174, "DEV_FABRIC_HEALTH_MASK", "fabric_health_mask", "FMHMSK", 5},
    {175, "DEV_FABRIC_HEALTH_SUMMARY", "fabric_health_summary", "FMHSUM", 5},
    {190, "DEV_PSTATE", "pstate", "PSTAT", 5},
    {191, "DEV_FAN_SPEED", "fan_speed", "FANSP", 5},
    {200, "DEV_PCIE_TX_THROUGHPUT", "pcie_tx_throughput", "TXTPT", 7, "KB/s"},
    {201, "DEV_PCIE_RX_THROUGHPUT", "pcie_rx_throughput", "RXTPT", 7, "KB/s"},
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
    {301, "DEV_ECC_PENDING", "ecc_pending", "ECPEN", 5},
    {310, "DEV_ECC_SBE_VOL_TOTAL", "ecc_sbe_volatile_total", "ESVTL", 5},
    {311, "DEV_ECC_DBE_VOL_TOTAL", "ecc_dbe_volatile_total", "EDVTL", 5},
    {312, "DEV_ECC_SBE_AGG_TOTAL", "ecc_sbe_aggregate_total", "ESATL", 5},
    {313, "DEV_ECC_DBE_AGG_TOTAL", "ecc_dbe_aggregate_total", "EDATL", 5},
    {314, "DEV_ECC_SBE_VOL_L1", "ecc_sbe_volatile_l1", "ESVL1", 20},
    {315, "DEV_ECC_DBE_VOL_L1", "ecc_dbe_volatile_l1", "EDVL1", 20},
    {316, "DEV_ECC_SBE_VOL_L2", "ecc_sbe_volatile_l2", "ESVL2", 20},
    {317, "DEV_ECC_DBE_VOL_L2", "ecc_dbe_volatile_l2", "EDVL2", 20},
    {318, "DEV_ECC_SBE_VOL_DEV", "ecc_sbe_volatile_device", "ESVDV", 16},
    {319, "DEV_ECC_DBE_VOL_DEV", "ecc_dbe_volatile_device", "EDVDV", 16},
    {320, "DEV_ECC_SBE_VOL_REG", "ecc_sbe_volatile_register", "ESVRG", 16},
    {321, "DEV_ECC_DBE_VOL_REG", "ecc_dbe_volatile_register", "EDVRG", 16},
    {322, "DEV_ECC_SBE_VOL_TEX", "ecc_sbe_volatile_texture", "ESVTX", 16},
    {323, "DEV_ECC_DBE_VOL_TEX", "ecc_dbe_volatile_texture", "EDVTX", 16},
    {324, "DEV_ECC_SBE_AGG_L1", "ecc_sbe_aggregate_l1", "ESAL1", 20},
    {325, "DEV_ECC_DBE_AGG_L1", "ecc_dbe_aggregate_l1", "EDAL1", 20},
    {326, "DEV_ECC_SBE_AGG_L2", "ecc_sbe_aggregate_l2", "ESAL2", 20},
    {327, "DEV_ECC_DBE_AGG_L2", "ecc_dbe_aggregate_l2", "EDAL2", 20},
    {328, "DEV_ECC_SBE_AGG_DEV", "ecc_sbe_aggregate_device", "ESADV", 16},
    {329, "DEV_ECC_DBE_AGG_DEV", "ecc_dbe_aggregate_device", "EDADV", 16},
    {330, "DEV_ECC_SBE_AGG_REG", "ecc_sbe_aggregate_register", "ESARG", 16},
    {331, "DEV_ECC_DBE_AGG_REG", "ecc_dbe_aggregate_register", "EDARG", 16},
    {332, "DEV_ECC_SBE_AGG_TEX", "ecc_sbe_aggregate_texture", "ESATX", 16},
    {333, "DEV_ECC_DBE_AGG_TEX", "ecc_dbe_aggregate_texture", "EDATX", 16},
    {334, "DEV_ECC_SBE_VOL_SHM", "ecc_sbe_volatile_shared", "ESVSHM", 16},
    {335, "DEV_ECC_DBE_VOL_SHM", "ecc_dbe_volatile_shared", "EDVSHM", 16},
    {336, "DEV_ECC_SBE_VOL_CBU", "ecc_sbe_volatile_cbu", "ESVCBU", 16},
    {337, "DEV_ECC_DBE_VOL_CBU", "ecc_dbe_volatile_cbu", "EDVCBU", 16},
    {338, "DEV_ECC_SBE_AGG_SHM", "ecc_sbe_aggregate_shared", "ESDSHM", 16},
    {339, "DEV_ECC_DBE_AGG_SHM", "ecc_dbe_aggregate_shared", "EDDSHM", 16},
    {340, "DEV_ECC_SBE_AGG_CBU", "ecc_sbe_aggregate_cbu", "ESDCBU", 16},
    {341, "DEV_ECC_DBE_AGG_CBU", "ecc_dbe_aggregate_cbu", "EDDCBU", 16},
    {342, "DEV_ECC_SBE_VOL_SRM", "ecc_sbe_volatile_sram", "ESVSRM", 16},
    {343, "DEV_ECC_DBE_VOL_SRM", "ecc_dbe_volatile_sram", "EDVSRM", 16},
    {344, "DEV_ECC_SBE_AGG_SRM", "ecc_sbe_aggregate_sram", "ESDSRM", 16},
    {345, "DEV_ECC_DBE_AGG_SRM", "ecc_dbe_aggregate_sram", "EDDSRM", 16},
    {346, "DEV_THRESHOLD_SRM", "ecc_threshold_sram", "ECCTHRSRM", 10},
    {385, "DEV_BANKS_REMAP_ROWS_AVAIL_MAX", "remap_rows_avail_max", "RRAM", 10},
    {386, "DEV_BANKS_REMAP_ROWS_AVAIL_HIGH", "remap_rows_avail_high", "RRAH", 10},
    {387, "DEV_BANKS_REMAP_ROWS_AVAIL_PARTIAL", "remap_rows_avail_partial", "RRAP", 10},
    {388, "DEV_BANKS_REMAP_ROWS_AVAIL_LOW", "remap_rows_avail_low", "RRAL", 10},
    {389, "DEV_BANKS_REMAP_ROWS_AVAIL_NONE", "remap_rows_avail_none", "RRAN", 10},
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
    {497, "DEV_NVLINK_ERROR_DL_CRC", "nvlink_crc_err", "NLCRC", 20},
    {498, "DEV_NVLINK_ERROR_DL_RECOVERY", "nvlink_recovery_err", "NLREC", 20},
    {499, "DEV_NVLINK_ERROR_DL_REPLAY", "nvlink_replay_err", "NLREP", 20},
    {500, "DEV_VIRTUAL_MODE", "virtualization_mode", "VMODE", 5},
    {504, "DEV_VGPU_UTILIZATIONS", "vgpu_instance_utilizations", "VIUTL", 10},
    {526, "DEV_VGPU_LICENSE_STATUS", "vgpu_instance_license_status", "VLCST", 5},
    {571, "DEV_PLATFORM_INFINIBAND_GUID", "infiniband_guid", "IBGUID", 40},
    {572, "DEV_PLATFORM_CHASSIS_SERIAL_NUMBER", "chassis_serial", "CSERIAL", 40},
    {573, "DEV_PLATFORM_CHASSIS_SLOT_NUMBER", "chassis_slot_number", "CSLOTNUM", 20},
    {574, "DEV_PLATFORM_TRAY_INDEX", "tray_index", "CTRAYIDX", 20},
    {575, "DEV_PLATFORM_HOST_ID", "host_id", "HOSTID", 20},
    {576, "DEV_PLATFORM_PEER_TYPE", "peer_type", "PEERTYPE", 20},
    {577, "DEV_PLATFORM_MODULE_ID", "module_id", "MODULEID", 20},
    {843, "DEV_NVLINK_TX_BANDWIDTH_TOTAL", "nvlink_tx_throughput_total", "NTXBWLT", 20, "MB/s"},
    {897, "DEV_NVLINK_RX_BANDWIDTH_TOTAL", "nvlink_rx_throughput_total", "NRXBWLT", 20, "MB/s"},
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
    {1201, "DEV_NVLINK_COUNT_TX_BYTES", "nvlink_xmit_bytes", "NLXMITB", 20},
    {1203, "DEV_NVLINK_COUNT_RX_BYTES", "nvlink_rcv_bytes", "NLRCVB", 20},
    {1204, "DEV_NVLINK_COUNT_RX_MALFORMED_PACKET_ERRORS", "nvlink_malformed_packets_err", "NLMALP",
     20},
    {1205, "DEV_NVLINK_COUNT_RX_BUFFER_OVERRUN_ERRORS", "nvlink_buffer_overrun_err", "NLBUFO", 20},
    {1206, "DEV_NVLINK_COUNT_RX_ERRORS", "nvlink_rcv_err", "NLRCVE", 20},
    {1207, "DEV_NVLINK_COUNT_RX_REMOTE_ERRORS", "nvlink_rcv_remote_err", "NLRCVRE", 20},
    {1208, "DEV_NVLINK_COUNT_RX_GENERAL_ERRORS", "nvlink_rcv_general_err", "NLRCVGE", 20},
    {1209, "DEV_NVLINK_COUNT_LOCAL_LINK_INTEGRITY_ERRORS", "nvlink_rcv_local_link_integrity_err",
     "NLLLIE", 20},
    {1211, "DEV_NVLINK_COUNT_LINK_RECOVERY_SUCCESSFUL_EVENTS", "nvlink_link_recovery_successful",
     "NLLRS", 20},
    {1212, "DEV_NVLINK_COUNT_LINK_RECOVERY_FAILED_EVENTS", "nvlink_link_recovery_failed", "NLLRF",
     20},
    {1213, "DEV_NVLINK_COUNT_LINK_RECOVERY_EVENTS", "nvlink_link_recovery", "NLLR", 20},
    {1214, "DEV_NVLINK_COUNT_RX_SYMBOL_ERRORS", "nvlink_symbol_err", "NLSYME", 20},
    {1218, "DEV_NVLINK_COUNT_EFFECTIVE_BER_FLOAT", "nvlink_effective_ber_float", "NLEFBF", 7,
     "BER"},
    {1420, "DEV_CLOCKS_EVENT_REASON_SW_POWER_CAP_NS", "clocks_event_power_cap_ns", "CLKPCNS", 20},
    {1421, "DEV_CLOCKS_EVENT_REASON_SYNC_BOOST_NS", "clocks_event_boost_ns", "CLKBSTNS", 20},
    {1422, "DEV_CLOCKS_EVENT_REASON_SW_THERM_SLOWDOWN_NS", "clocks_event_sw_thermal_slowdown_ns",
     "CLKSWTHNS", 20},
    {1423, "DEV_CLOCKS_EVENT_REASON_HW_THERM_SLOWDOWN_NS", "clocks_event_hw_thermal_slowdown_ns",
     "CLKHWTHNS", 20},
    {1424, "DEV_CLOCKS_EVENT_REASON_HW_POWER_BRAKE_SLOWDOWN_NS",
     "clocks_event_power_brake_slowdown_ns", "CLKEPBSNS", 20},
    {1425, "DEV_PWR_SMOOTHING_ENABLED", "power_smoothing_enabled", "PWRSMEN", 5},
    {1507, "DEV_MEMORY_UNREPAIRABLE_FLAG", "memory_unrepairable_flag", "MEMUNR", 5},
    {1508, "DEV_NVLINK_GET_STATE", "nvlink_state", "NVLSTA", 10},
    {1523, "DEV_GET_GPU_RECOVERY_ACTION", "gpu_recovery_action", "GPURECOV", 5},
    {1525, "DEV_NVLINK_CRC_FLIT_ERROR_PER_LINK_TOTAL", "nvlink_flit_crc_error_count_per_link",
     "NVLFCE", 20},
    {1526, "DEV_NVLINK_CRC_DATA_ERROR_PER_LINK_TOTAL", "nvlink_data_crc_error_count_per_link",
     "NVLDCE", 20},
    {1527, "DEV_NVLINK_REPLAY_ERROR_PER_LINK_TOTAL", "nvlink_replay_error_count_per_link", "NVLRPE",
     20},
    {1528, "DEV_NVLINK_RECOVERY_ERROR_PER_LINK_TOTAL", "nvlink_recovery_error_count_per_link",
     "NVLRCE", 20},
    {1529, "DEV_NVLINK_THROUGHPUT_PER_LINK", "nvlink_throughput_per_link", "NVLBWL", 20, "MB/s"},
    {1530, "DEV_NVLINK_TX_THROUGHPUT_PER_LINK", "nvlink_tx_throughput_per_link", "NVLTXL", 20,
     "MB/s"},
    {1531, "DEV_NVLINK_RX_THROUGHPUT_PER_LINK", "nvlink_rx_throughput_per_link", "NVLRXL", 20,
     "MB/s"},
});

/// The fields of one counter for each NVLink. Each name is followed by the link's number.
struct NumberedRow {
  /// DCGM added links in four steps. These are the IDs for the links 0, 6, 12 and 15.
  std::array<int, 4> ids;
  const char* name;
  const char* long_name;
  const char* short_name;
  const char* unit = "";
};

constexpr auto kNumberedFields = std::to_array<NumberedRow>({
    {{400, 451, 406, 481}, "CRC_FLIT_ERROR_COUNT", "flit_crc_error_count_l", "NFEL"},
    {{410, 457, 416, 484}, "CRC_DATA_ERROR_COUNT", "data_crc_error_count_l", "NDEL"},
    {{420, 463, 426, 487}, "REPLAY_ERROR_COUNT", "replay_error_count_l", "NREL"},
    {{430, 469, 436, 491}, "RECOVERY_ERROR_COUNT", "recovery_error_count_l", "NRCL"},
    {{440, 475, 446, 494}, "BANDWIDTH", "throughput_l", "NBWL", "MB/s"},
    {{825, 831, 837, 840}, "TX_BANDWIDTH", "tx_throughput_link", "NVLTXT", "MB/s"},
    {{879, 885, 891, 894}, "RX_BANDWIDTH", "rx_throughput_link", "NVLRXT", "MB/s"},
});

std::vector<DmonField> MakeFields() {
  std::vector<DmonField> fields;
  const auto add = [&](const FieldRow& row) {
    fields.push_back({row.id, FindDcgmField(fmt::format("DCGM_FI_{}", row.name)), row.long_name,
                      row.short_name, static_cast<std::size_t>(row.width), row.unit});
  };
  for (const FieldRow& row : kFields) add(row);
  constexpr std::array kFirstPorts{0, 6, 12, 15, kDcgmNumberedPorts};
  for (const NumberedRow& row : kNumberedFields) {
    for (std::size_t step = 0; step < row.ids.size(); ++step) {
      for (int port = kFirstPorts[step]; port < kFirstPorts[step + 1]; ++port) {
        add({row.ids[step] + port - kFirstPorts[step],
             fmt::format("DEV_NVLINK_{}_L{}", row.name, port).c_str(),
             fmt::format("nvlink_{}{}", row.long_name, port).c_str(),
             fmt::format("{}{}", row.short_name, port).c_str(), 20, row.unit});
      }
    }
  }
  std::ranges::sort(fields, {}, &DmonField::id);
  return fields;
}

}  // namespace

std::string DmonField::ValueOf(const DcgmEntity& entity) const {
  const std::string text = field->TextOf(entity, 3);
  return text.empty() ? kAbsent : text;
}

std::span<const DmonField> DmonFields() {
  static const std::vector<DmonField> fields = MakeFields();
  return fields;
}

}  // namespace gpuward::compat::dcgmi
