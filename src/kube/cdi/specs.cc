#include "kube/cdi/specs.h"

#include <unistd.h>

#include <algorithm>

#include "base/formats/json_writer.h"

namespace gpuward::kube::cdi {
namespace {

// This is the first version that has annotations.
constexpr std::string_view kVersion = "0.6.0";
constexpr std::string_view kWriterAnnotation = "gpuward.io/written-by";
constexpr const char* kDraKind = "gpuward.io/dra";
constexpr std::string_view kDriverForDra = "nvidia-driver";
constexpr std::size_t kMaxSpecBytes = std::size_t{1} << 20;

void WriteEdits(JsonWriter& json, const std::vector<FileMapping>& devices,
                const std::vector<FileMapping>& mounts,
                const std::vector<std::string>& environment = {},
                const std::vector<std::string>& hook_command = {}) {
  const auto value = [&](std::string_view text) { json.Value(text); };
  json.Key("containerEdits").Object([&] {
    json.Key("env").Array(environment, value);
    json.Key("deviceNodes").Objects(devices, [&](const FileMapping& file) {
      json.Field("path", file.path);
      json.Field("hostPath", file.host_path);
      json.Field("permissions", std::string_view("rw"));
    });
    json.Key("mounts").Objects(mounts, [&](const FileMapping& file) {
      json.Field("containerPath", file.path);
      json.Field("hostPath", file.host_path);
      // The options omit nodev, because mounting a link mounts the device that it leads to.
      json.Key("options").Array(NameList(file.writable ? "noexec" : "ro", "nosuid", "bind"), value);
    });
    if (hook_command.empty()) return;
    json.Key("hooks").Objects(std::span(hook_command).first(1), [&](const std::string& program) {
      json.Field("hookName", std::string_view("createContainer"));
      json.Field("path", program);
      json.Key("args").Array(hook_command, value);
    });
  });
}

std::vector<std::string> HookCommand(const HostFilesystem& host, const std::string& hook) {
  if (hook.empty()) return {};
  std::vector command{hook, std::string(host.NvidiaVersion())};
  for (const FileMapping& mount : host.NvidiaMounts()) {
    if (DirectoryOf(mount.path) == kNvidiaLibraryDirectory) command.push_back(mount.path);
  }
  return command;
}

/// `turn_off_runtime` keeps NVIDIA's runtime from mounting the driver a second time for the GPUs in
/// NVIDIA_VISIBLE_DEVICES, which CUDA's images set to all GPUs. NVIDIA's own specs do the same.
void WriteDriver(JsonWriter& json, const HostFilesystem& host, const std::string& hook,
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
    json.Key("annotations").Object([&] { json.Field(kWriterAnnotation, "gpuward"); });
    write_rest(json);
  });
  return std::move(json).Finish();
}

std::string SpecOf(std::span<const DeviceRef> devices, const DeviceFilesByUuid& files_by_uuid,
                   const HostFilesystem& host, const std::string& hook) {
  return Document(
      NameOf(devices.front(), files_by_uuid.at(devices.front().Uuid())).kind,
      [&](JsonWriter& json) {
        json.Key("devices").Objects(devices, [&](const DeviceRef& device) {
          const DeviceFiles& files = files_by_uuid.at(device.Uuid());
          json.Field("name", NameOf(device, files).device);
          WriteEdits(json, files.nodes, files.links);
        });
        if (SupportFor(devices.front().gpu->vendor).needs_nvidia_driver && host.Nvidia())
          WriteDriver(json, host, hook, host.HasNvidiaRuntime());
      });
}

bool IsOurs(const std::string& path) {
  return ReadFile(path, kMaxSpecBytes).value_or("").contains(kWriterAnnotation);
}

}  // namespace

CdiName NameOf(const DeviceRef& device, const DeviceFiles& files) {
  return SupportFor(device.gpu->vendor).cdi_name(device, files);
}

void AddDriverSpec(Specs& specs, const HostFilesystem& host, const std::string& hook) {
  const CdiName name = NvidiaDriverCdiName();
  specs[name.file] = {Document(name.kind, [&](JsonWriter& json) {
    json.Key("devices").Objects(std::span(&name, 1), [&](const CdiName&) {
      json.Field("name", name.device);
      WriteDriver(json, host, hook, host.HasNvidiaRuntime());
    });
  })};
}

std::vector<std::string> DraNamesOf(const DeviceRef& device) {
  std::vector names{fmt::format("{}={}", kDraKind, DraNameOf(device))};
  if (SupportFor(device.gpu->vendor).needs_nvidia_driver)
    names.push_back(fmt::format("{}={}", kDraKind, kDriverForDra));
  return names;
}

void AddDraSpec(Specs& specs, std::span<const DeviceRef> devices,
                const DeviceFilesByUuid& files_by_uuid, const HostFilesystem& host,
                const std::string& hook) {
  if (devices.empty()) return;
  specs["gpuward.io-dra.json"] = {Document(kDraKind, [&](JsonWriter& json) {
    json.Key("devices").Array(devices, [&](const DeviceRef& device) {
      const DeviceFiles& files = files_by_uuid.at(device.Uuid());
      json.Object([&] {
        json.Field("name", DraNameOf(device));
        WriteEdits(json, files.nodes, files.links);
      });
      if (&device != &devices.back()) return;
      json.Object([&] {
        json.Field("name", kDriverForDra);
        WriteDriver(json, host, hook, true);
      });
    });
  })};
}

Specs SpecsOf(std::span<const DeviceRef> devices, const DeviceFilesByUuid& files_by_uuid,
              const HostFilesystem& host, const std::string& hook,
              const std::set<Vendor>& vendors_without_other_plugin) {
  std::map<std::string, std::vector<DeviceRef>> by_file;
  for (const DeviceRef& device : devices)
    by_file[NameOf(device, files_by_uuid.at(device.Uuid())).file].push_back(device);
  Specs specs;
  for (const auto& [file, file_devices] : by_file)
    specs[file] = {SpecOf(file_devices, files_by_uuid, host, hook),
                   !vendors_without_other_plugin.contains(file_devices.front().gpu->vendor)};
  return specs;
}

Result<> SpecDirectory::Write(const Specs& specs) {
  for (const auto& [name, spec] : specs) {
    const std::string path = fmt::format("{}/{}", path_, name);
    const bool unchanged = written_ && written_->contains(name) && written_->at(name) == spec;
    if (unchanged && stamps_[name] == ReadFileStamp(path)) continue;
    TRY(MakeDirectories(path_, 0755));
    if (!spec.keeps_foreign_file || !Exists(path) || IsOurs(path))
      TRY(ReplaceFile(path, spec.text, 0644));
    stamps_[name] = ReadFileStamp(path);
  }
  if (written_ == specs) return {};
  TRY(RemoveAllBut(specs));
  written_ = specs;
  return {};
}

Result<> SpecDirectory::RemoveAllBut(const Specs& specs) const {
  for (const std::string& name : ListDirectory(path_)) {
    const std::string path = fmt::format("{}/{}", path_, name);
    if (specs.contains(name) || !IsOurs(path)) continue;
    if (unlink(path.c_str()) != 0) return FailWithErrno("cannot remove {}", path);
  }
  return {};
}

}  // namespace gpuward::kube::cdi
