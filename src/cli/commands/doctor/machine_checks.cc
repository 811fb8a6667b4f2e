// `doctor`'s look at the kernel's side: each card, its driver and its device files.

#include <unistd.h>

#include <algorithm>
#include <set>

#include "base/system/file.h"
#include "base/text/strings.h"
#include "cli/commands/doctor/setup_checks.h"
#include "host/sysfs.h"
#include "model/catalogue/catalogue.h"

namespace gpuward::cli {
namespace {

using enum Verdict;

struct Maker {
  std::string_view id;
  std::string_view product;
};
constexpr auto kMakers = std::to_array<Maker>(
    {{"0x10de", "NVIDIA GPU"}, {"0x1002", "AMD GPU"}, {"0x8086", "Intel GPU"}});

std::string VendorIdOf(const std::string& device) {
  const std::string id = ReadAttribute(device + "/vendor");
  return id.empty()
             ? "0x" + Lower(UeventValue(ReadAttribute(device + "/uevent"), "PCI_ID").substr(0, 4))
             : id;
}

struct Card {
  std::string Name() const {
    const auto* maker = std::ranges::find(kMakers, vendor, &Maker::id);
    return fmt::format("the {} at {}", maker == kMakers.end() ? "card" : maker->product, place);
  }
  bool IsOfKnownVendor() const { return std::ranges::count(kMakers, vendor, &Maker::id) > 0; }

  std::string device;
  std::string place;
  std::string vendor = VendorIdOf(device);
  std::string driver = DriverOf(device);
};

/// Display controllers, AMD's accelerators, and whatever else has a DRM card.
std::vector<Card> ListCards(const std::string& sysroot) {
  std::vector<Card> cards;
  std::set<std::string> places;
  const std::string devices = sysroot + "/sys/bus/pci/devices/";
  for (const std::string& address : ListDirectory(devices)) {
    const std::string kind = ReadAttribute(devices + address + "/class");
    if (!IsGpuClass(kind)) continue;
    Card card{devices + address, address};
    if (kind.starts_with("0x12") && card.vendor != "0x1002") continue;
    places.insert(address);
    cards.push_back(std::move(card));
  }
  for (const DrmCard& listed : ListDrmCards(sysroot)) {
    const std::string device = listed.path + "/device";
    const std::string address(UeventValue(ReadAttribute(device + "/uevent"), "PCI_SLOT_NAME"));
    const Card card{device,
                    address.empty() ? fmt::format("/dev/dri/card{}", listed.number) : address};
    if (places.insert(card.place).second) cards.push_back(card);
  }
  return cards;
}

/// None if all is well.
std::optional<Check> CheckBinding(const Card& card) {
  const bool nvidia = card.vendor == "0x10de";
  if (Exists(card.device + "/survivability_mode")) {
    return Check{kFault, "survivability_mode",
                 card.Name() + " is in survivability mode: its firmware has failed",
                 "flash its firmware"};
  }
  if (card.driver == "nvidia" || DrmDriver(card.driver)) return std::nullopt;
  if (card.driver.contains("vfio")) {
    return Check{kNote, "passed_through", card.Name() + " is set aside for a virtual machine",
                 "run gpuward inside that machine"};
  }
  if (!card.IsOfKnownVendor()) {
    return Check{kNote, "display_only",
                 fmt::format("{} ({}) is passed over: it only drives a display, or is not "
                             "NVIDIA's, AMD's or Intel's",
                             card.Name(), card.driver.empty() ? "no driver" : card.driver)};
  }
  if (card.driver.empty() && nvidia) {
    return Check{kFault, "no_kernel_driver", card.Name() + " has no kernel driver",
                 "install NVIDIA's driver and run `modprobe nvidia`; with Secure Boot the module "
                 "must be signed"};
  }
  if (nvidia) {
    return Check{
        kFault, "wrong_kernel_driver",
        fmt::format("{} is driven by {}, which NVML cannot read", card.Name(), card.driver),
        fmt::format("blacklist {}, install NVIDIA's driver and reboot", card.driver)};
  }
  const std::string_view wanted = card.vendor == "0x1002" ? "amdgpu" : "i915 or xe";
  // A server's unused integrated GPU, or a virtual function that waits for its machine, is no
  // fault.
  if (card.driver.empty()) {
    return Check{kNote, "no_kernel_driver",
                 card.Name() + " is passed over: it has no kernel driver",
                 fmt::format("to use it, load {}; the kernel log says why that fails", wanted)};
  }
  return Check{kNote, "other_kernel_driver",
               fmt::format("{} is passed over: it is driven by {}, and gpuward reads {}",
                           card.Name(), card.driver, wanted),
               card.driver == "radeon"
                   ? "amdgpu drives Radeon HD 7700 and later, if booted with radeon.si_support=0 "
                     "amdgpu.si_support=1, or the same for cik_support"
                   : ""};
}

void CheckNvidiaFiles(const std::string& sysroot, std::vector<Check>& checks) {
  const std::string control = sysroot + "/dev/nvidiactl";
  if (!Exists(control)) {
    checks.push_back({kFault, "no_device_files",
                      "the driver is loaded, but /dev/nvidiactl does not exist",
                      "start the container with `--gpus all`; on a host, run `nvidia-modprobe`"});
  } else if (access(control.c_str(), R_OK | W_OK) != 0) {
    checks.push_back({kNote, "device_files_denied",
                      "you may not open /dev/nvidiactl, so an agent of yours could not",
                      "join the group that owns it, or run the agent as root"});
  }
}

}  // namespace

std::vector<Check> CheckMachine(const config::Config& config) {
  std::vector<Check> checks;
  for (const auto& [flag, path] :
       {std::pair("--sysroot", config.sysroot), {"--proc-root", config.proc_root}}) {
    if (path.empty() || Exists(path)) continue;
    checks.push_back({kFault, "no_such_directory",
                      fmt::format("{} is {}, which does not exist", flag, path),
                      "mount it, or correct the setting"});
  }
  if (const std::string& library = config.level_zero_library;
      library.contains('/') && !Exists(library)) {
    checks.push_back({kFault, "no_such_library",
                      fmt::format("--level-zero-library is {}, which does not exist", library),
                      "correct the setting"});
  }
  bool nvidia = false;
  for (const Card& card : ListCards(config.sysroot)) {
    if (std::optional<Check> check = CheckBinding(card)) checks.push_back(*std::move(check));
    nvidia = nvidia || card.driver == "nvidia";
  }
  if (nvidia) CheckNvidiaFiles(config.sysroot, checks);
  return checks;
}

}  // namespace gpuward::cli
