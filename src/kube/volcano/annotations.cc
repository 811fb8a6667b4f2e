#include "kube/volcano/annotations.h"

#include <algorithm>

#include <fmt/core.h>

#include "base/text/strings.h"

namespace gpuward::kube::volcano {
namespace {

std::string WithoutSeparators(std::string text) {
  std::ranges::replace_if(text, [](char c) { return c == ',' || c == ':'; }, ' ');
  return text;
}

std::optional<VgpuShare> DecodeShare(std::string_view text) {
  const auto fields = Split(text, ',');
  if (fields.size() != 4 || fields[0].empty()) return std::nullopt;
  const auto memory = ParseInteger(fields[2]);
  const auto cores = ParseInteger(fields[3]);
  if (memory < 0 || memory > INT32_MAX || cores < 0 || cores > INT32_MAX) return std::nullopt;
  return VgpuShare{std::string(fields[0]), std::string(fields[1]), *memory, *cores};
}

}  // namespace

std::string EncodeRegister(std::span<const RegisteredGpu> gpus) {
  std::string text;
  for (const auto& [uuid, split_count, memory_units, model] : gpus)
    text += fmt::format("{},{},{},NVIDIA-{},true,hami-core:", WithoutSeparators(uuid), split_count,
                        memory_units, WithoutSeparators(model));
  return text;
}

std::vector<RegisteredGpu> DecodeRegister(std::string_view text) {
  std::vector<RegisteredGpu> gpus;
  for (const std::string_view entry : Split(text, ':')) {
    const auto fields = Split(entry, ',');
    if (fields.size() < 4) continue;
    const auto count = ParseInteger(fields[1]);
    const auto memory = ParseInteger(fields[2]);
    if (count < 0 || count > INT32_MAX || memory < 0 || memory > INT32_MAX) continue;
    gpus.push_back(
        {std::string(fields[0]), static_cast<int>(*count), *memory, std::string(fields[3])});
  }
  return gpus;
}

std::optional<VgpuShares> DecodeShares(std::string_view text) {
  VgpuShares shares;
  for (const std::string_view container : Split(text, ';')) {
    std::vector<VgpuShare>& list = shares.emplace_back();
    for (const std::string_view device : Split(container, ':')) {
      if (device.empty()) continue;
      std::optional<VgpuShare> share = DecodeShare(device);
      if (!share) return std::nullopt;
      list.push_back(*std::move(share));
    }
  }
  return shares;
}

std::string EncodeShares(const VgpuShares& shares) {
  std::vector<std::string> containers;
  for (const std::vector<VgpuShare>& list : shares) {
    std::string& text = containers.emplace_back();
    for (const auto& [uuid, type, memory_units, cores] : list)
      text += fmt::format("{},{},{},{}:", uuid, type, memory_units, cores);
  }
  return Join(containers, ";");
}

}  // namespace gpuward::kube::volcano
