#include "model/xid.h"

#include <algorithm>
#include <array>

namespace gpuward {
namespace {

struct Xid {
  int code;
  std::string_view meaning;
};

constexpr auto kXids = std::to_array<Xid>({
    {0, "No Error"},  // Spelled as dcgm-exporter does, since queries filter on it.
    {8, "a channel timed out"},
    {13, "exception in the graphics engine"},
    {31, "invalid memory access"},
    {32, "corrupt command stream"},
    {43, "a channel was stopped"},
    {45, "clean-up after a kill or another error"},
    {48, "double-bit ECC error"},
    {54, "auxiliary power is not connected"},
    {62, "a microcontroller halted"},
    {63, "a row remap or page retirement was recorded"},
    {64, "a row remap or page retirement failed"},
    {68, "exception in the video decoder"},
    {69, "class error in the graphics engine"},
    {74, "NVLink error"},
    {79, "the GPU fell off the bus"},
    {92, "high rate of single-bit ECC errors"},
    {94, "contained memory error"},
    {95, "uncontained memory error"},
    {109, "a context switch timed out"},
    {110, "security fault"},
    {119, "the GSP firmware timed out"},
    {120, "error in the GSP firmware"},
    {121, "error on the chip-to-chip link"},
    {136, "link training failed"},
    {140, "unrecovered ECC error"},
    {143, "the GPU failed to initialise"},
    {154, "the recovery action changed"},
    {156, "a resource was retired"},
    {158, "fatal timeout"},
});

}  // namespace

std::string_view MeaningOfXid(int code) {
  if (code >= 144 && code <= 150) return "NVLink 5 error";
  const auto* found = std::ranges::find(kXids, code, &Xid::code);
  return found == kXids.end() ? "unknown error" : found->meaning;
}

}  // namespace gpuward
