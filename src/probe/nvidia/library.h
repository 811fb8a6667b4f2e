// Loads NVML at run time, and converts its results. Every function is optional: calling a function
// that the installed driver lacks returns `kFunctionNotFound`. Any thread may call the library.
#pragma once

#include <expected>
#include <string>
#include <tuple>
#include <type_traits>

#include "control/command.h"
#include "model/reading.h"
#include "nvml/field_numbers.h"
#include "nvml/functions.h"
#include "probe/driver.h"
#include "probe/measure.h"
#include "probe/nvidia/call_trace.h"

namespace gpuward::probe::nvidia {

using namespace nvml;
using nvml::ComputeMode;
using nvml::Device;

template <typename T>
using NvmlResult = std::expected<T, Return>;

/// Counts the results of this thread's NVML calls about a GPU. Each thread reads only one GPU.
struct CallStats {
  static CallStats& OfThisThread();

  void Count(Return status);

  /// Returns a fault if the GPU is lost, if more calls failed than succeeded, or if calls were
  /// refused and none succeeded.
  std::optional<GpuFault> DetectFault() const;

  int answered = 0;
  int failed = 0;
  int refused = 0;  ///< These calls were refused for reasons that are harmless in a single call.
  Return last_failure = Return::kSuccess;
  bool lost = false;
  bool needs_reset = false;
};

/// A pointer to an NVML function. Calls about a GPU are counted in `CallStats`, and are skipped
/// once the GPU is lost.
template <typename Signature>
struct NvmlFunction;

template <typename... Parameters>
struct NvmlFunction<Return(Parameters...)> {
  Return operator()(Parameters... arguments) const {
    constexpr bool kAboutGpu = (std::is_same_v<Parameters, Device> || ...);
    if (!address) return Return::kFunctionNotFound;
    if (kAboutGpu && CallStats::OfThisThread().lost) return Return::kGpuIsLost;
    const CallTrace trace(name);
    const Return status = address(arguments...);
    NoteProgress();
    if (kAboutGpu) CallStats::OfThisThread().Count(status);
    return status;
  }

  /// Calls a function that returns its result through its last parameter.
  template <typename... Inputs>
  auto Get(Inputs... inputs) const {
    std::remove_pointer_t<std::tuple_element_t<sizeof...(Inputs), std::tuple<Parameters...>>>
        value{};
    const Return status = (*this)(inputs..., &value);
    return status == Return::kSuccess ? NvmlResult<decltype(value)>(value)
                                      : std::unexpected(status);
  }

  /// Calls a function that fills a buffer with text.
  template <typename... Inputs>
  NvmlResult<std::string> Text(Inputs... inputs) const {
    std::array<char, kTextBufferBytes + 1> text{};
    const Return status = (*this)(inputs..., text.data(), kTextBufferBytes);
    return status == Return::kSuccess ? NvmlResult<std::string>(text.data())
                                      : std::unexpected(status);
  }

  const char* name = "";
  Return (*address)(Parameters...) = nullptr;
};

/// The functions of a loaded NVML.
struct NvmlLibrary {
  /// Loads NVML. The library is never unloaded. If it cannot be opened, the error has the dynamic
  /// loader's message.
  static Result<NvmlLibrary> Load(const std::string& path);

// NOLINTNEXTLINE(bugprone-macro-parentheses): the argument is the name of a member.
#define GPUWARD_DECLARE(name, parameters) NvmlFunction<Return parameters> name{"nvml" #name};
  GPUWARD_NVML_FUNCTIONS(GPUWARD_DECLARE)
#undef GPUWARD_DECLARE

  std::string simulation;  ///< The scenario's name, if the library is the simulator's.
  FieldNumbering field_numbering;
};

/// Returns text such as "the GPU has fallen off the bus (NVML error 15)".
std::string Describe(Return status);
GpuFault FaultFor(Return status);

/// Converts the status of a call that reads or changes a setting into an error for the user.
Result<> ToResult(Return status);
template <typename T>
Result<T> ToResult(const NvmlResult<T>& outcome) {
  if (!outcome) return std::unexpected(ToResult(outcome.error()).error());
  return *outcome;
}

Missing MissingFor(Return status);
inline Reading AbsentFor(Return status) { return Absent(MissingFor(status)); }

/// Converts a number to a reading. NVML sets all bits of a value that is not available.
template <std::unsigned_integral Number>
Reading Scaled(const NvmlResult<Number>& number, UnitScale unit = {}) {
  if (!number) return AbsentFor(number.error());
  if (*number == ~Number{0}) return Absent(Missing::kNotSupported);
  return unit.Convert(static_cast<double>(*number));
}

template <typename Struct, typename Number>
Reading Scaled(const NvmlResult<Struct>& whole, Number Struct::* member, UnitScale unit = {}) {
  return whole ? Scaled(NvmlResult<Number>((*whole).*member), unit) : AbsentFor(whole.error());
}

template <typename Enum>
  requires std::is_enum_v<Enum>
Reading CodeOf(const NvmlResult<Enum>& code) {
  return code ? Reading(std::to_underlying(*code)) : AbsentFor(code.error());
}

/// Calls a function that fills in a struct whose first member says which version the caller wants.
template <typename Struct>
NvmlResult<Struct> AskVersion(unsigned version, const NvmlFunction<Return(Device, Struct*)>& call,
                              Device device) {
  Struct answer{};
  answer.version = VersionWord<Struct>(version);
  const Return status = call(device, &answer);
  return status == Return::kSuccess ? NvmlResult<Struct>(answer) : std::unexpected(status);
}

inline Reading Flag(const NvmlResult<Enabled>& state) {
  return state ? Reading(*state == Enabled::kYes ? 1 : 0) : AbsentFor(state.error());
}

inline NvidiaDetails& DetailsOf(Sample& sample) {
  return sample.nvidia ? *sample.nvidia : sample.nvidia.emplace(NvidiaDetails{});
}

/// Returns the address in the format of sysfs, or empty text if the driver does not know it.
std::string AddressOf(const PciInfo& pci);

}  // namespace gpuward::probe::nvidia
