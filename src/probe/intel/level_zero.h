// Opens the loader library of Level Zero, Intel's GPU API, at run time. The library is optional,
// and so is each of its functions.
#pragma once

#include <level_zero/zes_api.h>

#include <chrono>
#include <expected>
#include <future>
#include <map>
#include <mutex>
#include <string>
#include <vector>

#include "base/error.h"
#include "model/reading.h"
#include "probe/drm/driver.h"

namespace gpuward::probe::intel {

// clang-format off
#define GPUWARD_SYSMAN_FUNCTIONS(X) \
  X(DeviceGetProperties) X(DeviceGetState) X(DeviceGetEccState) \
  X(DevicePciGetProperties) X(DevicePciGetStats) \
  X(DeviceEnumMemoryModules) X(MemoryGetProperties) X(MemoryGetState) X(MemoryGetBandwidth) \
  X(DeviceEnumRasErrorSets) X(RasGetProperties) X(RasGetState) \
  X(DeviceEnumTemperatureSensors) X(TemperatureGetProperties) X(TemperatureGetState) \
  X(DeviceEnumFabricPorts) X(FabricPortGetProperties) X(FabricPortGetState) \
  X(FabricPortGetThroughput) \
  X(DeviceEnumFirmwares) X(FirmwareGetProperties)
// clang-format on

/// The value that a Level Zero call returned, or the reason why there is no value.
template <typename T>
using ZeResult = std::expected<T, Missing>;

Missing MissingFor(ze_result_t result);

/// A pointer to a Level Zero function. Calling a function that the library lacks returns "not
/// supported".
template <typename Signature>
struct ZeFunction;

template <typename... Parameters>
struct ZeFunction<ze_result_t(Parameters...)> {
  ZeResult<void> operator()(Parameters... arguments) const {
    const ze_result_t result =
        address ? address(arguments...) : ZE_RESULT_ERROR_UNSUPPORTED_FEATURE;
    NoteProgress();
    return result == ZE_RESULT_SUCCESS ? ZeResult<void>() : std::unexpected(MissingFor(result));
  }

  /// Calls a function that fills in its last parameter. `blank` is that parameter's initial value.
  template <typename Out, typename... Inputs>
  ZeResult<Out> Fill(Out blank, Inputs... inputs) const {
    TRY((*this)(inputs..., &blank));
    return blank;
  }

  /// Calls a function that first returns a count, and then that many handles.
  template <typename... Inputs>
  auto List(Inputs... inputs) const {
    using Handles = std::vector<std::remove_pointer_t<
        std::tuple_element_t<sizeof...(Inputs) + 1, std::tuple<Parameters...>>>>;
    constexpr std::uint32_t kMaxHandles = 1024;
    return [&]() -> ZeResult<Handles> {
      std::uint32_t count = 0;
      TRY((*this)(inputs..., &count, nullptr));
      Handles handles(count = std::min(count, kMaxHandles));
      if (count > 0) TRY((*this)(inputs..., &count, handles.data()));
      handles.resize(std::min<std::size_t>(count, handles.size()));
      return handles;
    }();
  }

  ze_result_t (*address)(Parameters...) = nullptr;
};

/// Returns one member of a result. A value with all bits set is "not supported".
template <typename Structure>
Reading NumberIn(const ZeResult<Structure>& answer, std::uint64_t Structure::* member) {
  if (!answer) return Absent(answer.error());
  if ((*answer).*member == UINT64_MAX) return Absent(Missing::kNotSupported);
  return static_cast<double>((*answer).*member);
}

/// Returns a zeroed structure whose `stype` is set.
template <typename Structure>
Structure Typed(zes_structure_type_t type) {
  Structure structure{};
  structure.stype = type;
  return structure;
}

/// The loaded library's functions, and the devices that it lists. Any thread may use it.
struct LevelZero {
  /// Loads the library, and initialises Sysman (its management API) with `zesInit`, or else with
  /// the core's `zeInit` if `may_use_core` is set. Initialisation opens every Intel GPU. The
  /// library is never unloaded. The error's message is a sentence for a metric's note.
  static Result<LevelZero> Load(const std::string& name, bool may_use_core);

// NOLINTNEXTLINE(bugprone-macro-parentheses): it is a member's name.
#define GPUWARD_DECLARE(name) ZeFunction<decltype(zes##name)> name;
  GPUWARD_SYSMAN_FUNCTIONS(GPUWARD_DECLARE)
#undef GPUWARD_DECLARE

  std::string initialised_by;
  std::map<std::string, zes_device_handle_t> devices;  ///< The key is the PCI address.
  std::map<std::uint32_t, std::string> fabric;         ///< Maps Xe Link IDs to PCI addresses.
};

/// Loads Level Zero on a separate thread, so that a hung load blocks only Level Zero's readings. A
/// probe has one loader, which is thread-safe.
class LevelZeroLoader {
 public:
  /// Why Level Zero cannot be used, with a sentence for the user.
  struct Unavailable {
    Missing reason;
    std::string explanation;
  };

  /// `name` is the library to load. An empty name disables Level Zero. Loading is postponed until
  /// all of the driver's cards are awake.
  LevelZeroLoader(std::string name, drm::CardDriver& driver)
      : name_(std::move(name)), driver_(driver) {}

  std::expected<const LevelZero*, Unavailable> Get();

 private:
  const std::string name_;
  drm::CardDriver& driver_;
  std::mutex mutex_;
  std::shared_future<Result<LevelZero>> loaded_;
  std::chrono::steady_clock::time_point began_;
};

}  // namespace gpuward::probe::intel
