#include "probe/nvidia/attributes.h"

#include <algorithm>
#include <cstring>

#include <fmt/core.h>

namespace gpuward::probe::nvidia {
namespace {

using Text = NvmlResult<std::string>;
using Nvml = const NvmlLibrary&;

Text BrandName(Nvml nvml, Device device) {
  constexpr auto kNames =
      NameList("", "Quadro", "Tesla", "NVS", "Grid", "GeForce", "Titan", "NVIDIA vApps",
               "NVIDIA vPC", "NVIDIA vCS", "NVIDIA vWS", "NVIDIA Cloud Gaming", "Quadro RTX",
               "NVIDIA RTX", "NVIDIA", "GeForce RTX", "Titan RTX");
  const auto brand = nvml.DeviceGetBrand.Get(device);
  if (!brand) return std::unexpected(brand.error());
  const auto number = static_cast<std::size_t>(*brand);
  return std::string(number < kNames.size() ? kNames[number] : "");
}

Text ComputeCapability(Nvml nvml, Device device) {
  int major = 0;
  const auto minor = nvml.DeviceGetCudaComputeCapability.Get(device, &major);
  return minor ? Text(fmt::format("{}.{}", major, *minor)) : std::unexpected(minor.error());
}

Text CudaVersion(Nvml nvml, Device) {
  const auto cuda = nvml.SystemGetCudaDriverVersion.Get();
  if (!cuda) return std::unexpected(cuda.error());
  return fmt::format("{}.{}", *cuda / 1000, *cuda % 1000 / 10);
}

template <InforomObject kObject>
Text InforomVersion(Nvml nvml, Device device) {
  return nvml.DeviceGetInforomVersion.Text(device, kObject);
}

// This function takes no size for its buffer.
Text GspVersion(Nvml nvml, Device device) {
  std::array<char, kTextBufferBytes + 1> text{};
  const Return status = nvml.DeviceGetGspFirmwareVersion(device, text.data());
  return status == Return::kSuccess ? Text(text.data()) : std::unexpected(status);
}

Text ChipIdText(Nvml nvml, Device device) {
  const auto id = AskVersion(1, nvml.DeviceGetPdi, device);
  return id ? Text(fmt::format("0x{:016x}", id->value)) : std::unexpected(id.error());
}

Text ChassisSerial(Nvml nvml, Device device) {
  const auto platform = AskVersion(2, nvml.DeviceGetPlatformInfo, device);
  if (!platform) return std::unexpected(platform.error());
  const auto& serial = platform->chassis_serial;
  return std::string(serial.begin(), std::ranges::find(serial, '\0'));
}

// Only the first 8 bytes of the array are in use.
Text FabricGuid(Nvml nvml, Device device) {
  const auto platform = AskVersion(2, nvml.DeviceGetPlatformInfo, device);
  if (!platform) return std::unexpected(platform.error());
  Uint64 guid = 0;
  std::memcpy(&guid, platform->guid.data(), sizeof guid);
  return fmt::format("0x{:016x}", guid);
}

struct FixedText {
  std::string_view key;
  Text (*read)(Nvml, Device);
};

constexpr auto kFixedTexts = std::to_array<FixedText>({
    {"board_part_number",
     [](Nvml nvml, Device d) { return nvml.DeviceGetBoardPartNumber.Text(d); }},
    {"brand", BrandName},
    {"compute_capability", ComputeCapability},
    {"cuda_version", CudaVersion},
    {"inforom_firmware_version",
     [](Nvml nvml, Device d) { return nvml.DeviceGetInforomImageVersion.Text(d); }},
    {kInforomOemVersionKey, InforomVersion<InforomObject::kOem>},
    {kInforomEccVersionKey, InforomVersion<InforomObject::kEcc>},
    {kInforomPowerVersionKey, InforomVersion<InforomObject::kPower>},
    {kGspVersionKey, GspVersion},
    {kChipIdKey, ChipIdText},
    {kChassisSerialKey, ChassisSerial},
    {kFabricGuidKey, FabricGuid},
});

}  // namespace

void SetAttribute(Sample& sample, std::string_view key, std::string value) {
  std::vector<Attribute>& attributes = sample.attributes;
  auto place = std::ranges::lower_bound(attributes, key, {}, &Attribute::key);
  if (place != attributes.end() && place->key == key) place = attributes.erase(place);
  if (!value.empty()) attributes.insert(place, {std::string(key), std::move(value)});
}

void AttributeReader::Read(const RoundPlan& round, Sample& sample) {
  if (!round.Due(Collector::kSettings, ReadPace::kEveryMinute)) return;
  for (const auto& [key, read] : kFixedTexts) {
    if (!known_.contains(key)) {
      const Text text = read(nvml_, device_);
      if (!text && MissingFor(text.error()) != Missing::kNotSupported) continue;
      known_[key] = text.value_or("");
    }
    SetAttribute(sample, key, known_[key]);
  }
  SetAttribute(sample, "serial", nvml_.DeviceGetSerial.Text(device_).value_or(""));
  SetAttribute(sample, "vbios_version", nvml_.DeviceGetVbiosVersion.Text(device_).value_or(""));
}

}  // namespace gpuward::probe::nvidia
