#include "kube/volcano/config_copies.h"

#include "base/system/file.h"

namespace gpuward::kube::volcano {
namespace {

constexpr std::size_t kMaxConfigMapBytes = std::size_t{1} << 20;
constexpr std::array kCopies{
    std::pair(&ConfigMapFiles::devices, "/kube-volcano-device-config.yaml"),
    std::pair(&ConfigMapFiles::nodes, "/kube-volcano-node-config.json")};

}  // namespace

ConfigMapFiles ReadConfigCopies(const std::string& state_dir) {
  ConfigMapFiles files;
  for (const auto& [member, name] : kCopies) {
    if (const auto text = ReadFile(state_dir + name, kMaxConfigMapBytes))
      files.*member = ConfigMapFile{state_dir + name, *text};
  }
  return files;
}

Result<> StoreConfigCopies(const std::string& state_dir, const ConfigMapFiles& files) {
  for (const auto& [member, name] : kCopies) {
    if (!(files.*member)) continue;
    TRY(MakeDirectories(state_dir, 0755));
    TRY(ReplaceFile(state_dir + name, (files.*member)->text, 0644));
  }
  return {};
}

}  // namespace gpuward::kube::volcano
