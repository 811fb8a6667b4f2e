#include "model/xid.h"

#include <algorithm>
#include <array>

namespace gpuward {
namespace {

constexpr std::string_view kDrainAndReset = "let its jobs end, then reset the GPU or reboot";
constexpr std::string_view kWatchForRepeats =
    "no action is needed yet; contact the vendor if the error keeps happening";

constexpr XidInfo Application(std::string_view meaning) {
  return {meaning, FaultCause::kApplication, Health::kOk,
          "debug the application; suspect the GPU only if several applications raise it"};
}
constexpr XidInfo Temporary(std::string_view meaning, std::string_view action = kWatchForRepeats) {
  return {meaning, FaultCause::kHardware, Health::kWarning, action};
}
constexpr XidInfo Fatal(std::string_view meaning, std::string_view action = kDrainAndReset) {
  return {meaning, FaultCause::kHardware, Health::kFailed, action};
}

struct XidRow {
  int code;
  XidInfo info;
};

constexpr auto kXids = std::to_array<XidRow>({
    {0, Temporary("No Error")},  // Users' queries match dcgm-exporter's spelling.
    {8, Application("a channel timed out")},
    {11, Application("invalid command stream")},
    {13, Application("exception in the graphics engine")},
    {25, Application("illegal command stream")},
    {31, Application("invalid memory access")},
    {32, Application("corrupt command stream")},
    {43, Application("a channel was stopped")},
    {45,
     {"clean-up after a kill or another error", FaultCause::kApplication, Health::kOk,
      "no action is needed, unless another Xid came at the same time"}},
    {48, Fatal("double-bit ECC error")},
    {54, Fatal("auxiliary power is not connected", "check the card's power cables")},
    {62, Fatal("a microcontroller halted")},
    {63, Temporary("a row remap or page retirement was recorded", "reset the GPU when it is idle")},
    {64, Fatal("a row remap or page retirement failed", "reset the GPU, and tell the vendor")},
    {68, Application("exception in the video decoder")},
    {69, Application("class error in the graphics engine")},
    {74, Fatal("NVLink error", "reset the GPU; if the error returns, inspect the link")},
    {79,
     Fatal("the GPU fell off the bus", "reboot the node, and check the card's seating and power")},
    {92, Temporary("high rate of single-bit ECC errors")},
    {94, Temporary("contained memory error", "restart the affected application")},
    {95, Fatal("uncontained memory error")},
    {109,
     {"a context switch timed out", FaultCause::kApplication, Health::kOk,
      "restart the application; if the next one hangs too, reset the GPU"}},
    {110, Fatal("security fault")},
    {119, Fatal("the GSP firmware timed out")},
    {120, Fatal("error in the GSP firmware")},
    {121, Temporary("error on the chip-to-chip link")},
    {136, Fatal("link training failed")},
    {140, Fatal("unrecovered ECC error")},
    {143, Fatal("the GPU failed to initialise")},
    {156, Fatal("a resource was retired")},
    {158, Fatal("fatal timeout")},
});

// Xid 154's message ends like "... from 0x0 (None) to 0x1 (GPU Reset Required)". Without the
// message the Xid is only a warning, because the metric `kRecoveryAction` soon reports the same
// thing.
XidInfo RecoveryAction(std::string_view text) {
  if (text.contains(" to 0x2 ")) return Fatal("the driver asks for a reboot", "reboot the node");
  if (text.contains(" to 0x1 ") || text.contains(" to 0x4 "))
    return Fatal("the driver asks for a reset");
  if (text.contains(" to 0x0 "))
    return {"the driver no longer asks for a recovery", FaultCause::kHardware, Health::kOk,
            "no action is needed"};
  return Temporary("the recovery action changed", "see the GPU's other findings");
}

}  // namespace

XidInfo InfoOfXid(int code, std::string_view text) {
  if (code == 154) return RecoveryAction(text);
  if (code >= 144 && code <= 150) {
    return text.contains(" Fatal ") ? Fatal("NVLink 5 error") : Temporary("NVLink 5 error");
  }
  const auto* found = std::ranges::find(kXids, code, &XidRow::code);
  if (found != kXids.end()) return found->info;
  return {"unknown error", FaultCause::kUnknown, Health::kWarning,
          "look the code up in NVIDIA's Xid catalogue"};
}

}  // namespace gpuward
