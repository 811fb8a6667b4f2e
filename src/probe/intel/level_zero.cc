#include "probe/intel/level_zero.h"

#include <dlfcn.h>

#include <algorithm>
#include <cstdlib>
#include <thread>

namespace gpuward::probe::intel {
namespace {

using namespace std::chrono_literals;

// This wait usually makes the first reading complete, and is too short to count as a stall.
constexpr auto kTimeToWaitForLoad = 1s;
constexpr auto kLoadTimeout = 10s;

using DeviceHandles = std::vector<zes_device_handle_t>;

/// Initialises Level Zero, and lists its devices. Sysman's three functions have the same signatures
/// as the core's. The core's types are used, because Debian 12's headers lack Sysman's.
ZeResult<DeviceHandles> Initialise(void* library, const std::string& prefix) {
  ZeFunction<decltype(zeInit)> init;
  ZeFunction<decltype(zeDriverGet)> drivers;
  ZeFunction<decltype(zeDeviceGet)> devices;
  const auto find = [&](auto& function, const char* name) {
    function.address =
        reinterpret_cast<decltype(function.address)>(dlsym(library, (prefix + name).c_str()));
  };
  find(init, "Init");
  find(drivers, "DriverGet");
  find(devices, "DeviceGet");

  TRY(init(prefix == "ze" ? ZE_INIT_FLAG_GPU_ONLY : 0));
  DeviceHandles all;
  for (ze_driver_handle_t driver : TRY(drivers.List())) {
    std::ranges::copy(devices.List(driver).value_or(DeviceHandles()), std::back_inserter(all));
  }
  return all;
}

void Index(LevelZero& level_zero, zes_device_handle_t device) {
  const auto pci = level_zero.DevicePciGetProperties.Fill(
      Typed<zes_pci_properties_t>(ZES_STRUCTURE_TYPE_PCI_PROPERTIES), device);
  if (!pci) return;
  const zes_pci_address_t& at = pci->address;
  const std::string address =
      fmt::format("{:04x}:{:02x}:{:02x}.{}", at.domain, at.bus, at.device, at.function);
  level_zero.devices.try_emplace(address, device);
  const auto ports = level_zero.DeviceEnumFabricPorts.List(device);
  if (!ports || ports->empty()) return;
  const auto port = level_zero.FabricPortGetProperties.Fill(
      Typed<zes_fabric_port_properties_t>(ZES_STRUCTURE_TYPE_FABRIC_PORT_PROPERTIES),
      ports->front());
  if (port) level_zero.fabric[port->portId.fabricId] = address;
}

}  // namespace

Missing MissingFor(ze_result_t result) {
  switch (result) {
    case ZE_RESULT_ERROR_UNSUPPORTED_FEATURE:
    case ZE_RESULT_ERROR_UNSUPPORTED_VERSION:
    case ZE_RESULT_ERROR_UNINITIALIZED:
    case ZE_RESULT_ERROR_NOT_AVAILABLE:
    case ZE_RESULT_ERROR_DEPENDENCY_UNAVAILABLE:
      return Missing::kNotSupported;
    case ZE_RESULT_ERROR_INSUFFICIENT_PERMISSIONS:
      return Missing::kNotPermitted;
    default:
      return Missing::kError;
  }
}

Result<LevelZero> LevelZero::Load(const std::string& name, bool may_use_core) {
  void* library = dlopen(name.c_str(), RTLD_NOW);
  if (!library)
    return Fail(
        fmt::format("This metric needs Level Zero and Intel's compute runtime: {}.", dlerror()));
  LevelZero level_zero;
#define GPUWARD_FIND(name)  \
  level_zero.name.address = \
      reinterpret_cast<decltype(level_zero.name.address)>(dlsym(library, "zes" #name));
  GPUWARD_SYSMAN_FUNCTIONS(GPUWARD_FIND)
#undef GPUWARD_FIND

  level_zero.initialised_by = "zesInit";
  ZeResult<DeviceHandles> devices = Initialise(library, "zes");
  if (!devices && !may_use_core)
    return Fail(
        "On xe this metric needs a Level Zero loader and a compute runtime that have zesInit.");
  if (!devices) {
    // The two kinds of initialisation must not be mixed, so this is set only after zesInit failed.
    setenv("ZES_ENABLE_SYSMAN", "1", 1);
    level_zero.initialised_by = "zeInit";
    devices = Initialise(library, "ze");
  }
  if (!devices)
    return Fail(
        "Level Zero's loader finds no driver: it needs Intel's compute runtime, and access to "
        "/dev/dri.");
  for (zes_device_handle_t device : *devices) Index(level_zero, device);
  return level_zero;
}

std::expected<const LevelZero*, LevelZeroLoader::Unavailable> LevelZeroLoader::Get() {
  if (name_.empty())
    return std::unexpected(Unavailable{Missing::kDisabled, "level_zero_library is off."});
  std::unique_lock lock(mutex_);
  if (!loaded_.valid()) {
    const std::vector<drm::Card> cards = driver_.Cards();
    if (std::ranges::any_of(cards, &drm::Card::IsAsleep)) {
      return std::unexpected(Unavailable{
          Missing::kSuspended, "Loading Level Zero would wake an Intel GPU that is asleep."});
    }
    // The core API sets up address spaces, and on xe those can keep a GPU awake permanently.
    const bool may_use_core = std::ranges::none_of(cards, [](const drm::Card& card) {
      return card.driver == DriverInterface::kXe && card.MaySleep();
    });
    std::packaged_task load(
        [name = name_, may_use_core] { return LevelZero::Load(name, may_use_core); });
    loaded_ = load.get_future();
    began_ = std::chrono::steady_clock::now();
    std::thread(std::move(load)).detach();
  }
  const auto loaded = loaded_;
  lock.unlock();
  if (loaded.wait_until(began_ + kTimeToWaitForLoad) != std::future_status::ready) {
    const bool overdue = std::chrono::steady_clock::now() > began_ + kLoadTimeout;
    return std::unexpected(Unavailable{overdue ? Missing::kError : Missing::kStale,
                                       "Level Zero has not finished loading."});
  }
  if (!loaded.get())
    return std::unexpected(Unavailable{Missing::kNotSupported, loaded.get().error().message});
  return &*loaded.get();
}

}  // namespace gpuward::probe::intel
