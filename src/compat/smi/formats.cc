#include "compat/smi/formats.h"

#include <algorithm>

#include <fmt/core.h>

#include "compat/smi/cell_text.h"

namespace gpuward::compat::smi {
namespace {

/// A snapshot can hold any number, and converting one that is out of range is undefined.
std::uint64_t Whole(double number) {
  return static_cast<std::uint64_t>(std::clamp(number, 0.0, 0x1p53));
}

}  // namespace

std::string Hexadecimal(double number, int digits) {
  return fmt::format("0x{:0{}X}", Whole(number), digits);
}

std::string LowerCaseHexadecimal(double number) { return fmt::format("0x{:x}", Whole(number)); }

std::string RoundedMebibytes(double bytes) { return Mebibytes(bytes).value_or(""); }

std::string PerformanceStateName(double state) { return fmt::format("P{}", Whole(state)); }

std::string AtomicOperations(double mask) {
  std::string names;
  for (std::uint64_t bits = Whole(mask);
       const char* name :
       {"FETCHADD_32 ", "FETCHADD_64 ", "SWAP_32 ", "SWAP_64 ", "CAS_32 ", "CAS_64 ", "CAS_128 "}) {
    if (bits % 2 == 1) names += name;
    bits /= 2;
  }
  return names.empty() ? std::string(kNotAvailable) : names;
}

std::string LocalTime(double unix_seconds) {
  const std::uint64_t milliseconds = Whole(std::round(unix_seconds * 1000));
  return FormatTime({static_cast<std::time_t>(milliseconds / 1000),
                     static_cast<long>(milliseconds % 1000 * 1'000'000)},
                    kQueryTime, true);
}

}  // namespace gpuward::compat::smi
