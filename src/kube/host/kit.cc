#include "kube/host/kit.h"

#include "base/system/file.h"
#include "host/sysfs.h"
#include "kube/host/host.h"

namespace gpuward::kube {
namespace {

void AddIfThere(std::vector<HostFile>& files, const Host& host, const std::string& path) {
  if (auto file = host.Device(path)) files.push_back(*std::move(file));
}

void Require(Kit& kit, const Host& host, const std::string& path) {
  const std::size_t before = kit.devices.size();
  AddIfThere(kit.devices, host, path);
  if (kit.devices.size() == before) kit.missing = path;
}

/// Vulkan, EGL and GBM need these. A MIG instance can draw only if its profile says so.
void AddNvidiaDrmNodes(Kit& kit, const Unit& unit, const Host& host) {
  if (unit.partition && !unit.partition->profile.contains("gfx")) return;
  const std::string& address = unit.gpu->identity.pci_address;
  for (const std::string& name :
       ListDirectory(host.Kernel(fmt::format("/sys/bus/pci/devices/{}/drm", address)))) {
    if (name.starts_with("card") || name.starts_with("renderD"))
      AddIfThere(kit.devices, host, "/dev/dri/" + name);
  }
  kit.links = host.LinksTo(address, kit.devices);
}

Kit NvidiaKit(const Unit& unit, const Host& host, int minor) {
  Kit kit{unit.Uuid()};
  Require(kit, host, fmt::format("/dev/nvidia{}", minor));
  if (const Partition* instance = unit.partition) {
    for (const std::string& path :
         host.Capabilities().FilesOf(minor, instance->gpu_instance, instance->compute_instance))
      Require(kit, host, path);
    AddIfThere(kit.for_monitors, host, "/dev/nvidia-caps/nvidia-cap2");  // mig/monitor
  }
  Require(kit, host, "/dev/nvidiactl");
  for (const char* path : {"/dev/nvidia-uvm", "/dev/nvidia-uvm-tools", "/dev/nvidia-modeset"})
    AddIfThere(kit.devices, host, path);
  AddNvidiaDrmNodes(kit, unit, host);
  return kit;
}

/// All but the first partition are platform devices, each with a card of its own.
std::optional<Kit> AmdKit(const Unit& unit, const Host& host, int card) {
  const Gpu& gpu = *unit.gpu;
  Kit kit{gpu.identity.pci_address};
  std::string render(AttributeOf(gpu, "render_node"));
  if (unit.partition) {
    if (!unit.partition->render_minor) return std::nullopt;
    render = fmt::format("renderD{}", *unit.partition->render_minor);
    const std::string device =
        RealPath(host.Kernel(fmt::format("/sys/class/drm/{}/device", render)));
    const std::vector<int> cards = NumberedEntries(device + "/drm", "card");
    if (cards.empty()) return std::nullopt;
    kit.id = device.substr(device.rfind('/') + 1);
    card = cards.front();
  }
  if (render.empty()) return std::nullopt;
  AddIfThere(kit.devices, host, "/dev/kfd");  // A GPU that only draws has no use for it.
  Require(kit, host, fmt::format("/dev/dri/card{}", card));
  Require(kit, host, "/dev/dri/" + render);
  return kit;
}

Kit IntelKit(const Gpu& gpu, const Host& host, int card) {
  Kit kit{fmt::format("card{}", card)};
  Require(kit, host, "/dev/dri/" + kit.id);
  if (const std::string_view render = AttributeOf(gpu, "render_node"); !render.empty())
    Require(kit, host, fmt::format("/dev/dri/{}", render));
  kit.links = host.LinksTo(gpu.identity.pci_address, kit.devices);

  const std::string device = host.Kernel(fmt::format("/sys/class/drm/{}/device/", kit.id));
  for (const std::string& child : ListDirectory(device)) {
    if (!child.contains(".mei-")) continue;
    for (const int number : NumberedEntries(device + child + "/mei", "mei"))
      AddIfThere(kit.for_monitors, host, fmt::format("/dev/mei{}", number));
  }
  if (const std::string kind = ReadAttribute(device + "class"); kind.size() >= 6)
    kit.pci_class = kind.substr(2, 4);
  return kit;
}

std::optional<Kit> KitOf(const Unit& unit, const Host& host) {
  const Gpu& gpu = *unit.gpu;
  if (!gpu.identity.minor) return std::nullopt;
  if (gpu.vendor == Vendor::kNvidia) return NvidiaKit(unit, host, *gpu.identity.minor);
  if (gpu.vendor == Vendor::kAmd) return AmdKit(unit, host, *gpu.identity.minor);
  return IntelKit(gpu, host, *gpu.identity.minor);
}

/// "nvidia2", "nvidia2/gi1".
std::string GkeIdOf(const Unit& unit) {
  const std::string gpu = fmt::format("nvidia{}", unit.gpu->identity.minor.value_or(-1));
  return unit.partition ? fmt::format("{}/gi{}", gpu, unit.partition->gpu_instance) : gpu;
}

}  // namespace

Kits KitsOf(const Node& node, const Host& host, const Kits& before) {
  Kits kits;
  for (const Gpu& gpu : node.gpus) {
    for (const Unit& unit : UnitsOf(gpu)) {
      const auto earlier = before.find(unit.Uuid());
      std::optional<Kit> kit = KitOf(unit, host);
      if (const auto path = PciPathOf(host.Kernel(""), gpu.identity.pci_address);
          kit && !path.empty())
        kit->pcie_root = path.front();
      // Its files go before the agent has found it lost.
      if (earlier != before.end() && (!kit || gpu.health == Health::kLost)) kit = earlier->second;
      if (kit) kits.emplace(unit.Uuid(), *std::move(kit));
    }
  }
  return kits;
}

std::optional<Unit> UnitWithId(const Node& node, const Kits& kits, std::string_view device_id) {
  std::string_view id =
      device_id.substr(0, std::min(device_id.rfind("::"), device_id.find("/vgpu")));
  if (id.starts_with("card")) id = id.substr(0, id.find('-'));
  for (const Gpu& gpu : node.gpus) {
    for (const Unit& unit : UnitsOf(gpu)) {
      const auto kit = kits.find(unit.Uuid());
      if (kit != kits.end() && kit->second.id == id) return unit;
      if (gpu.vendor == Vendor::kNvidia && id.starts_with("nvidia") && GkeIdOf(unit) == id)
        return unit;
    }
  }
  return std::nullopt;
}

}  // namespace gpuward::kube
