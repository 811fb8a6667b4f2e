#include "sim/drm/tree.h"

#include <cmath>
#include <filesystem>

#include <fmt/core.h>

#include "sim/drm/card.h"
#include "sim/drm/layout.h"
#include "uapi/calls.h"

namespace gpuward::sim {
namespace {

constexpr int kDrmMajor = 226;

std::string AddressOf(const Gpu& gpu, unsigned bus) {
  return fmt::format("{:04x}:{:02x}:00.0", gpu.pci_domain, bus & 0xFF);
}

void AddPciDevice(const Folder& root, const Folder& device, unsigned vendor, unsigned kind) {
  device.Fixed("vendor", fmt::format("{:#06x}", vendor));
  device.Fixed("class", fmt::format("{:#08x}", kind));
  (root / "sys/bus/pci/devices").Link(device.Path().substr(device.Path().rfind('/') + 1), device);
}

void AddLink(const Folder& port, const Gpu& gpu) {
  const auto add = [&](std::string_view which, Key generation, Key lanes) {
    port.Number(fmt::format("{}_link_width", which), lanes, 1, Effect::kNone);
    if (!gpu.Has(generation)) return;
    port.Moving(fmt::format("{}_link_speed", which), Effect::kNone, [&gpu, generation](double now) {
      constexpr std::array kRates{2.5, 5.0, 8.0, 16.0, 32.0, 64.0};
      return fmt::format("{:.1f} GT/s PCIe\n",
                         kRates[std::clamp<long>(std::lround(gpu.At(generation, now)), 1, 6) - 1]);
    });
  };
  add("current", "pcie_generation", "pcie_lanes");
  add("max", "pcie_max_generation", "pcie_max_lanes");
}

/// A host bridge and a root port, then for AMD and Intel the card's own switch, then the GPU.
Folder AddPci(const Folder& root, const Gpu& gpu) {
  constexpr unsigned kBridge = 0x060400;
  const unsigned vendor = gpu.pci_id & 0xFFFF;
  const unsigned root_bus = (gpu.pci_bus - 3) & 0xFF;
  const Folder slot = root / fmt::format("sys/devices/pci{0:04x}:{1:02x}/{0:04x}:{1:02x}:01.0",
                                         gpu.pci_domain, root_bus);
  AddPciDevice(root, slot, 0x1022, kBridge);
  AddLink(slot, gpu);
  if (gpu.driver == KernelDriver::kNvidia) return slot / PciAddress(gpu);

  const Folder upstream = slot / AddressOf(gpu, gpu.pci_bus - 2);
  const Folder downstream = upstream / AddressOf(gpu, gpu.pci_bus - 1);
  AddPciDevice(root, upstream, vendor, kBridge);
  AddPciDevice(root, downstream, vendor, kBridge);
  AddLink(upstream, gpu);
  const Folder device = downstream / PciAddress(gpu);
  device.Fixed("current_link_speed", gpu.IsIntel() ? "2.5 GT/s PCIe" : "16.0 GT/s PCIe");
  device.Fixed("current_link_width", gpu.IsIntel() ? "1" : "16");
  return device;
}

void AddCore(const Folder& root, const Folder& device, const Gpu& gpu) {
  const std::string_view driver = kKernelDriverNames[static_cast<std::size_t>(gpu.driver)];
  const unsigned kind = gpu.Has("partitions") ? 0x120000 : 0x030000;
  AddPciDevice(root, device, gpu.pci_id & 0xFFFF, kind);
  device.Fixed("uevent",
               fmt::format("DRIVER={}\nPCI_CLASS={:X}\nPCI_ID={:04X}:{:04X}\nPCI_SLOT_NAME={}",
                           driver, kind, gpu.pci_id & 0xFFFF, gpu.pci_id >> 16, PciAddress(gpu)));
  device.Link("driver", root / "sys/bus/pci/drivers" / driver);
  if (gpu.driver != KernelDriver::kNvidia)
    (root / "sys/module" / driver).Fixed("version", "6.16.0");
  device.Fixed("numa_node", std::to_string(gpu.numa_node));
  device.Fixed("local_cpulist", fmt::format("{}-{}", gpu.numa_node * 48, gpu.numa_node * 48 + 47));
  device.Number("sriov_numvfs", "virtual_functions", 1, Effect::kNone);
}

void AddVirtualFunctions(const Folder& device, const Gpu& gpu) {
  for (unsigned number = 1; number <= VirtualFunctionCount(gpu); ++number) {
    const Folder function =
        device.Parent() / fmt::format("{:04x}:{:02x}:{:02x}.{}", gpu.pci_domain, gpu.pci_bus,
                                      gpu.pci_device + number / 8, number % 8);
    function.Link("physfn", device);
    device.Link(fmt::format("virtfn{}", number - 1), function);
  }
}

void AddPower(const Folder& power, const State& state, const Gpu& gpu,
              const std::string& directory) {
  power.Fixed("control", gpu.Has("autosuspend_seconds") ? "auto" : "on");
  power.Number("autosuspend_delay_ms", "autosuspend_seconds", 1000, Effect::kNone);
  power.Moving("runtime_status", Effect::kNone, [&state, &gpu, directory](double now) {
    return IsAsleep(state, gpu, directory, now) ? "suspended\n" : "active\n";
  });
}

std::string PciIdsEntry(const Gpu& gpu) {
  return fmt::format("{:04x}  Vendor\n\t{:04x}  {}\n", gpu.pci_id & 0xFFFF, gpu.pci_id >> 16,
                     gpu.name.View());
}

}  // namespace

Folder AddDrmNodes(const Folder& root, const Folder& device, int card, int render_minor) {
  for (const auto& [name, minor] :
       {std::pair(fmt::format("card{}", card), card),
        std::pair(fmt::format("renderD{}", render_minor), render_minor)}) {
    const Folder node = device / "drm" / name;
    node.Fixed("dev", fmt::format("{}:{}", kDrmMajor, minor));
    node.Link("device", device);
    (root / "sys/class/drm").Link(name, node);
    (root / "dev/dri").Fixed(name, "", Effect::kWakes);
  }
  return device / fmt::format("drm/card{}", card);
}

Tree TreeOf(State& state, const std::string& directory) {
  Tree tree;
  if (std::ranges::count(state.Gpus(), KernelDriver::kNvidia, &Gpu::driver) == state.gpu_count)
    return tree;
  std::string pci_ids;
  for (Gpu& gpu : state.Gpus()) {
    if (!IsOnBus(gpu)) continue;
    const Folder root(tree, "root", &gpu);
    const Folder device = AddPci(root, gpu);
    AddCore(root, device, gpu);
    if (gpu.driver == KernelDriver::kNvidia) {
      (root / "dev").Fixed("nvidiactl", "");
      continue;
    }
    pci_ids += PciIdsEntry(gpu);
    AddVirtualFunctions(device, gpu);
    AddPower(device / "power", state, gpu, directory);
    const Card card{
        state, gpu, root, device,
        AddDrmNodes(root, device, static_cast<int>(gpu.minor), RenderMinor(state, gpu))};
    gpu.IsIntel() ? AddIntel(card) : AddAmd(card);
    AddReset(card);
    AddClients(card, Folder(tree, "proc", &gpu));
  }
  const Folder root(tree, "root");
  AddKfd(state, root);
  (root / "usr/share/misc").Fixed("pci.ids", pci_ids);
  (root / "sys/class/drm").Fixed("version", "drm 1.1.0");
  root.Fixed(uapi::kSimulationFile + 1, state.scenario.View());
  Folder(tree, "proc/1").Fixed("comm", "init");
  return tree;
}

void Folder::Fixed(std::string_view name, std::string_view line, Effect effect) const {
  Moving(name, effect, [text = std::string(line) + "\n"](double) { return text; });
}

void Folder::Moving(std::string_view name, Effect effect,
                    std::function<Content(double)> content) const {
  tree_.files[PathOf(name)] = {std::move(content), gpu_, effect};
}

void Folder::Number(std::string_view name, Key key, double times, Effect effect) const {
  Number(name, key, effect,
         [gpu = gpu_, key, times](double now) { return gpu->At(key, now) * times; });
}

void Folder::Number(std::string_view name, Key key, Effect effect,
                    std::function<double(double)> number) const {
  if (!gpu_->Has(key)) return;
  Moving(name, effect, [gpu = gpu_, key, number = std::move(number)](double now) -> Content {
    if (const int error = ErrnoFor(*gpu, key); error != 0) return std::unexpected(error);
    return fmt::format("{:.0f}\n", number(now));
  });
}

void Folder::Writable(std::string_view name, std::function<int(const std::string&)> write) const {
  if (!tree_.files.contains(PathOf(name))) Fixed(name, "");
  tree_.files.at(PathOf(name)).write = std::move(write);
}

void Folder::Link(std::string_view name, const Folder& target) const {
  Link(name, std::filesystem::path(target.path_).lexically_relative(path_).string());
}

void Folder::Link(std::string_view name, std::string target) const {
  tree_.links[PathOf(name)] = std::move(target);
}

}  // namespace gpuward::sim
