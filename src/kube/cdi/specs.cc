#include "kube/cdi/specs.h"

#include <unistd.h>

#include <algorithm>

#include "base/formats/json_writer.h"

namespace gpuward::kube::cdi {
namespace {

constexpr std::string_view kVersion = "0.6.0";  // The first with annotations.
constexpr std::string_view kMark = "gpuward.io/written-by";
constexpr const char* kDraKind = "gpuward.io/dra";
constexpr std::string_view kDriverForDra = "nvidia-driver";
constexpr std::size_t kLargestSpec = std::size_t{1} << 20;

void WriteEdits(JsonWriter& json, const std::vector<HostFile>& devices,
                const std::vector<HostFile>& mounts,
                const std::vector<std::string>& environment = {},
                const std::vector<std::string>& hook_command = {}) {
  const auto value = [&](std::string_view text) { json.Value(text); };
  json.Key("containerEdits").Object([&] {
    json.Key("env").Array(environment, value);
    json.Key("deviceNodes").Objects(devices, [&](const HostFile& file) {
      json.Field("path", file.path);
      json.Field("hostPath", file.host_path);
      json.Field("permissions", std::string_view("rw"));
    });
    json.Key("mounts").Objects(mounts, [&](const HostFile& file) {
      json.Field("containerPath", file.path);
      json.Field("hostPath", file.host_path);
      // Not nodev for a link: what gets mounted is the device that it leads to.
      json.Key("options").Array(Words(file.writable ? "noexec" : "ro", "nosuid", "bind"), value);
    });
    if (hook_command.empty()) return;
    json.Key("hooks").Objects(std::span(hook_command).first(1), [&](const std::string& program) {
      json.Field("hookName", std::string_view("createContainer"));
      json.Field("path", program);
      json.Key("args").Array(hook_command, value);
    });
  });
}

std::vector<std::string> HookCommand(const Host& host, const std::string& hook) {
  if (hook.empty()) return {};
  std::vector command{hook, std::string(host.NvidiaVersion())};
  for (const HostFile& mount : host.NvidiaMounts()) {
    if (DirectoryOf(mount.path) == kNvidiaLibraryDirectory) command.push_back(mount.path);
  }
  return command;
}

/// NVIDIA's runtime would mount the driver a second time, for the GPUs that the variable names, and
/// CUDA's images name all of them. NVIDIA's own specs turn it off in the same way.
void WriteDriver(JsonWriter& json, const Host& host, const std::string& hook,
                 bool turn_off_runtime) {
  // Triton, and so torch.compile, would otherwise need the image to have ldconfig.
  std::vector environment{fmt::format("TRITON_LIBCUDA_PATH={}", kNvidiaLibraryDirectory)};
  if (turn_off_runtime) environment.emplace_back("NVIDIA_VISIBLE_DEVICES=void");
  WriteEdits(json, {}, host.NvidiaMounts(), environment, HookCommand(host, hook));
}

std::string Document(const std::string& kind, const std::function<void(JsonWriter&)>& write_rest) {
  JsonWriter json;
  json.Object([&] {
    json.Field("cdiVersion", kVersion);
    json.Field("kind", kind);
    json.Key("annotations").Object([&] { json.Field(kMark, "gpuward"); });
    write_rest(json);
  });
  return std::move(json).Finish();
}

std::string SpecOf(std::span<const Unit> units, const Kits& kits, const Host& host,
                   const std::string& hook) {
  return Document(NameOf(units.front(), kits.at(units.front().Uuid())).kind, [&](JsonWriter& json) {
    json.Key("devices").Objects(units, [&](const Unit& unit) {
      const Kit& kit = kits.at(unit.Uuid());
      json.Field("name", NameOf(unit, kit).device);
      WriteEdits(json, kit.devices, kit.links);
    });
    if (units.front().gpu->vendor == Vendor::kNvidia && host.Nvidia())
      WriteDriver(json, host, hook, host.HasNvidiaRuntime());
  });
}

bool IsOurs(const std::string& path) {
  return ReadFile(path, kLargestSpec).value_or("").contains(kMark);
}

}  // namespace

Name NameOf(const Unit& unit, const Kit& kit) {
  if (unit.gpu->vendor == Vendor::kIntel)
    return {"intel.cdi.k8s.io/gpu", kit.id, fmt::format("intel.cdi.k8s.io-gpu-{}.yaml", kit.id)};
  std::string uuid = unit.Uuid();
  std::ranges::replace(uuid, '/', '_');  // Before driver 470, an instance's has them.
  if (unit.gpu->vendor == Vendor::kAmd) return {"gpuward.io/amd", uuid, "gpuward.io-amd.json"};
  return {"k8s.device-plugin.nvidia.com/gpu", uuid, "k8s.device-plugin.nvidia.com-gpu.json"};
}

Name DriversName() { return {"gpuward.io/nvidia", "driver", "gpuward.io-nvidia.json"}; }

void AddDriversSpec(Specs& specs, const Host& host, const std::string& hook) {
  const Name name = DriversName();
  specs[name.file] = {Document(name.kind, [&](JsonWriter& json) {
    json.Key("devices").Objects(std::span(&name, 1), [&](const Name&) {
      json.Field("name", name.device);
      WriteDriver(json, host, hook, host.HasNvidiaRuntime());
    });
  })};
}

std::vector<std::string> DraNamesOf(const Unit& unit) {
  std::vector names{fmt::format("{}={}", kDraKind, unit.DraName())};
  if (unit.gpu->vendor == Vendor::kNvidia)
    names.push_back(fmt::format("{}={}", kDraKind, kDriverForDra));
  return names;
}

void AddDraSpec(Specs& specs, std::span<const Unit> units, const Kits& kits, const Host& host,
                const std::string& hook) {
  if (units.empty()) return;
  specs["gpuward.io-dra.json"] = {Document(kDraKind, [&](JsonWriter& json) {
    json.Key("devices").Array(units, [&](const Unit& unit) {
      const Kit& kit = kits.at(unit.Uuid());
      json.Object([&] {
        json.Field("name", unit.DraName());
        WriteEdits(json, kit.devices, kit.links);
      });
      if (&unit != &units.back()) return;
      json.Object([&] {
        json.Field("name", kDriverForDra);
        WriteDriver(json, host, hook, true);
      });
    });
  })};
}

Specs SpecsOf(std::span<const Unit> units, const Kits& kits, const Host& host,
              const std::string& hook, const std::set<Vendor>& sole) {
  std::map<std::string, std::vector<Unit>> by_file;
  for (const Unit& unit : units) by_file[NameOf(unit, kits.at(unit.Uuid())).file].push_back(unit);
  Specs specs;
  for (const auto& [file, its] : by_file)
    specs[file] = {SpecOf(its, kits, host, hook), !sole.contains(its.front().gpu->vendor)};
  return specs;
}

Result<> Directory::Keep(const Specs& specs) {
  for (const auto& [name, spec] : specs) {
    const std::string path = fmt::format("{}/{}", path_, name);
    const bool unchanged = kept_ && kept_->contains(name) && kept_->at(name) == spec;
    if (unchanged && stamps_[name] == StampOf(path)) continue;
    TRY(MakeDirectories(path_, 0755));
    if (!spec.yields || !Exists(path) || IsOurs(path)) TRY(ReplaceFile(path, spec.text, 0644));
    stamps_[name] = StampOf(path);
  }
  if (kept_ == specs) return {};
  TRY(RemoveAllBut(specs));
  kept_ = specs;
  return {};
}

Result<> Directory::RemoveAllBut(const Specs& specs) const {
  for (const std::string& name : ListDirectory(path_)) {
    const std::string path = fmt::format("{}/{}", path_, name);
    if (specs.contains(name) || !IsOurs(path)) continue;
    if (unlink(path.c_str()) != 0) return FailWithErrno("cannot remove {}", path);
  }
  return {};
}

}  // namespace gpuward::kube::cdi
