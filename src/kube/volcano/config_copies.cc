#include "kube/volcano/config_copies.h"

#include "base/system/file.h"

namespace gpuward::kube::volcano {
namespace {

constexpr std::size_t kLargestConfigMap = std::size_t{1} << 20;
constexpr std::array kCopies{std::pair(&ConfigFiles::devices, "/kube-volcano-device-config.yaml"),
                             std::pair(&ConfigFiles::nodes, "/kube-volcano-node-config.json")};

}  // namespace

ConfigFiles ReadConfigCopies(const std::string& state_dir) {
  ConfigFiles files;
  for (const auto& [member, name] : kCopies) {
    if (const auto text = ReadFile(state_dir + name, kLargestConfigMap))
      files.*member = ConfigFile{state_dir + name, *text};
  }
  return files;
}

Result<> StoreConfigCopies(const std::string& state_dir, const ConfigFiles& files) {
  for (const auto& [member, name] : kCopies) {
    if (!(files.*member)) continue;
    TRY(MakeDirectories(state_dir, 0755));
    TRY(ReplaceFile(state_dir + name, (files.*member)->text, 0644));
  }
  return {};
}

}  // namespace gpuward::kube::volcano
