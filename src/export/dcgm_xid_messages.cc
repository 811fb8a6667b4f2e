#include "export/dcgm_xid_messages.h"

#include <vector>

#include "base/text/strings.h"

namespace gpuward::exporter {
namespace {

// These are the values of dcgm-exporter 4.5.3-4.8.2, from its internal/pkg/collector/xid_errors.go
// (NVIDIA Corporation, Apache License 2.0), in the order of their codes. Alerts match on them, so
// they must keep every oddity of spelling.
constexpr std::string_view kMessages =
    // From 0.
    "No Error|Invalid or corrupted push buffer stream|Invalid or corrupted push buffer stream|"
    "Invalid or corrupted push buffer stream|Invalid or corrupted push buffer stream|Unused|"
    "Invalid or corrupted push buffer stream|Invalid or corrupted push buffer address|"
    "GPU stopped processing|Driver error programming GPU|"
    // From 10.
    "Unused|Invalid or corrupted push buffer stream|Driver error handling GPU exception|"
    "Graphics Engine Exception|Unused|Unused|Display engine hung|Unused|"
    "Bus mastering disabled in PCI Config Space|Display Engine error|"
    // From 20.
    "Invalid or corrupted Mpeg push buffer|Invalid or corrupted Motion Estimation push buffer|"
    "Invalid or corrupted Video Processor push buffer|Unused|GPU semaphore timeout|"
    "Invalid or illegal push buffer stream|Framebuffer timeout|Video processor exception|"
    "Video processor exception|Video processor exception|"
    // From 30.
    "GPU semaphore access error|GPU memory page fault|Invalid or corrupted push buffer stream|"
    "Internal micro-controller error|Video processor exception|Video processor exception|"
    "Video processor exception|Driver firmware error|Driver firmware error|Unused|"
    // From 40.
    "Unused|Unused|Video processor exception|GPU stopped processing|"
    "Graphics Engine fault during context switch|"
    "Preemptive cleanup, due to previous errors -- Most likely to see when running multiple cuda|"
    "GPU stopped processing|Video processor exception|Double Bit ECC Error|Unused|"
    // From 50.
    "Unused|Unused|Unused|Unused|Auxiliary power is not connected to the GPU board|Unused|"
    "Display Engine error|Error programming video memory interface|"
    "Unstable video memory interface detected|Internal micro-controller error|"
    // From 60.
    "Video processor exception|Internal micro-controller breakpoint/warning|"
    "Internal micro-controller halt|ECC page retirement or row remapping recording event|"
    "ECC page retirement or row remapper recording failure|Video processor exception|"
    "Illegal access by driver|Illegal access by driver|NVDEC0 Exception|"
    "Graphics Engine class error|"
    // From 70.
    "CE3: Unknown Error|CE4: Unknown Error|CE5: Unknown Error|NVENC2 Error|NVLINK Error|"
    "CE6: Unknown Error|CE7: Unknown Error|CE8: Unknown Error|vGPU Start Error|"
    "GPU has fallen off the bus|"
    // From 80.
    "Corrupted data sent to GPU|VGA Subsystem Error|NVJPG0 Error|NVDEC1 Error|NVDEC2 Error|"
    "CE9: Unknown Error|OFA Exception|Reserved|NVDEC3 Error|NVDEC4 Error|"
    // From 90.
    "Reserved|Reserved|High single-bit ECC error rate|"
    "Non-fatal violation of provisioned InfoROM wear limit|Contained ECC error|"
    "Uncontained ECC error|NVDEC5 Error|NVDEC6 Error|NVDEC7 Error|NVJPG1 Error|"
    // From 100.
    "NVJPG2 Error|NVJPG3 Error|NVJPG4 Error|NVJPG5 Error|NVJPG6 Error|NVJPG7 Error|"
    "SMBPBI Test Message|SMBPBI Test Message Silent|Reserved|Context Switch Timeout Error|"
    // From 110.
    "Security Fault Error|Display Bundle Error Event|Display Supervisor Error|"
    "DP Link Training Error|Display Pipeline Underflow Error|Display Core Channel Error|"
    "Display Window Channel Error|Display Cursor Channel Error|Display Pixel Pipeline Error|"
    "GSP RPC Timeout|"
    // From 120.
    "GSP Error|C2C Link Error|SPI PMU RPC Read Failure|SPI PMU RPC Write Failure|"
    "SPI PMU RPC Erase Failure|Inforom FS Failure|Robust Channel CE10 Error|"
    "Robust Channel CE11 Error|Robust Channel CE12 Error|Robust Channel CE13 Error|"
    // From 130.
    "Robust Channel CE14 Error|Robust Channel CE15 Error|Robust Channel CE16 Error|"
    "Robust Channel CE17 Error|Robust Channel CE18 Error|Robust Channel CE19 Error|"
    "ALI Training Fail|NVLink Privilege Error|Robust Channel DLA Error|Robust Channel OFA1 Error|"
    // From 140.
    "Unrecovered ECC Error|Robust Channel Fast Path Error|Robust Channel NVENVC3 Error|"
    "GPU Initialization Failure|NVLINK: Saw Error|NVLINK: RLW Error|NVLINK: TLW Error|"
    "NVLINK: TREX Error|NVLINK: NVLPW_CTRL Error|NVLINK: NETIR Error|"
    // From 150.
    "NVLINK: MSE Error|Robust Channel Key rotation Error|Robust Channel DLA SMMU Error|"
    "Robust Channel DLA timeout Error|GPU Recovery Action Changed|NVLINK: SW Defined Error|"
    "Resource Retirement Event|Resource Retirement Failure|GPU Fatal Timeout|"
    "Robust Channel CHI Non-Data Error|"
    // From 160.
    "Channel Retirement Event|Channel Retirement Failure|Power Smoothing HW Circuitry Reengaged|"
    "Power Smoothing HW Circuitry Disengaged|Power Smoothing HW Circuitry Low Lifetime|"
    "Power Smoothing HW Circuitry Lifetime Exhausted|NVLINK Secure Crypto Error|PCIE Fatal Timeout|"
    "Reduced GPU Memory Capacity (Errors found in write protection region)|"
    "Internal micro-controller halt|"
    // From 170.
    "NVLINK: Interrupt seen in CC mode|Uncorrectable DRAM Error|Uncorrectable SRAM Error";

}  // namespace

std::string_view DcgmXidMessage(int code) {
  static const std::vector<std::string_view> by_code = Split(kMessages, '|');
  const auto position = static_cast<std::size_t>(code);
  return position < by_code.size() ? by_code[position] : "Unknown Error";
}

}  // namespace gpuward::exporter
