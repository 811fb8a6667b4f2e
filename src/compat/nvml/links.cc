// Implements the NVML functions about NVLinks and their fabric.

#include <cstdio>
#include <cstring>

#include "compat/interconnect.h"
#include "compat/nvml/front.h"

namespace gpuward::nvml {

using namespace compat;

namespace {

/// Calls `body` with the device and the `SnapshotForCall`, if the device has this port.
template <typename Body>
Return WithPort(Device device, unsigned port, Body body) {
  if (port >= kMaxLinks) return Return::kInvalidArgument;
  return WithDevice(device, [&](const gpuward_device& d, const SnapshotForCall& call) {
    const LinkPorts ports = LinkPortsOf(d);
    if (ports.status != GPUWARD_OK) return ReturnFor(ports.status);
    return ports.Contains(port) ? body(d, call) : Return::kNotSupported;
  });
}

Return GetFarEnd(Device device, unsigned port, LinkEnd& out) {
  return WithPort(device, port, [&](const gpuward_device& d, const SnapshotForCall& call) {
    const auto end = FarEndOf(d, port, call.listing);
    return end ? WriteOutput(&out, *end) : Return::kNotSupported;
  });
}

void ParseUuid(const char* text, std::span<unsigned char> bytes) {
  for (unsigned char& byte : bytes) {
    if (*text == '-') ++text;
    int length = 0;
    if (std::sscanf(text, "%2hhx%n", &byte, &length) != 1) return;
    text += length;
  }
}

Return GetFabric(Device device, FabricInfo& info) {
  return WithDevice(device, [&](const gpuward_device& d) {
    ParseUuid(gpuward_text(&d, kFabricClusterKey), info.cluster);
    return OutputWriter(d)
        .Require(Metric::kFabricState, &info.state)
        .Require(Metric::kFabricError, &info.status)
        .IfKnown(Property::kFabricClique, &info.clique)
        .IfKnown(Metric::kFabricHealthMask, &info.health_mask)
        .IfKnown(Metric::kFabricHealth, &info.health_summary)
        .Status();
  });
}

}  // namespace

Return nvmlDeviceGetNvLinkState(Device device, unsigned port, Enabled* active) {
  return WithPort(device, port, [&](const gpuward_device& d, const SnapshotForCall&) {
    const std::optional<bool> is_up = IsLinkUp(d, port);
    if (!is_up) return Return::kNotSupported;
    return WriteOutput(active, *is_up ? Enabled::kYes : Enabled::kNo);
  });
}

Return nvmlDeviceGetNvLinkVersion(Device device, unsigned port, unsigned* version) {
  return WithPort(device, port, [&](const gpuward_device& d, const SnapshotForCall&) {
    return WriteReading(library::ReadProperty(d, Property::kLinkVersion), version);
  });
}

Return nvmlDeviceGetNvLinkRemoteDeviceType(Device device, unsigned port, LinkPeer* type) {
  LinkEnd end{};
  const Return status = GetFarEnd(device, port, end);
  return status == Return::kSuccess ? WriteOutput(type, end.type) : status;
}

Return nvmlDeviceGetNvLinkRemotePciInfo_v2(Device device, unsigned port, PciInfo* pci) {
  LinkEnd end{};
  const Return status = GetFarEnd(device, port, end);
  return status == Return::kSuccess ? WriteOutput(pci, end.pci) : status;
}

Return nvmlDeviceGetNvLinkRemotePciInfo(Device device, unsigned port, PciInfo* pci) {
  LinkEnd end{};
  return WriteOldPciInfo(GetFarEnd(device, port, end), end.pci, pci);
}

Return nvmlDeviceGetNvLinkErrorCounter(Device device, unsigned port, unsigned kind, Uint64* count) {
  static constexpr std::array kByKind{PortCounter::kReplayErrors, PortCounter::kRecoveryErrors,
                                      PortCounter::kCrcFlitErrors, PortCounter::kCrcDataErrors};
  return WithPort(device, port, [&](const gpuward_device& d, const SnapshotForCall&) {
    if (kind >= kByKind.size()) return Return::kNotSupported;
    const auto errors = library::ReadPortCounter(d, port, kByKind[kind]);
    return errors ? WriteReading({GPUWARD_OK, *errors, 0}, count) : Return::kNotSupported;
  });
}

Return nvmlDeviceGetGpuFabricInfo(Device device, FabricInfoV1* out) {
  FabricInfo info{};
  const Return status = GetFabric(device, info);
  if (status != Return::kSuccess) return status;
  return WriteOutput(out, {info.cluster, info.status, info.clique, info.state});
}

Return nvmlDeviceGetGpuFabricInfoV(Device device, FabricInfo* out) {
  if (!out) return Return::kInvalidArgument;
  FabricInfo info{};
  info.version = out->version;
  // Version 2 is the start of version 3.
  const bool is_short = info.version == VersionWord<FabricInfoV2>(2);
  if (!is_short && info.version != VersionWord<FabricInfo>(3))
    return Return::kArgumentVersionMismatch;
  const Return status = GetFabric(device, info);
  if (status == Return::kSuccess)
    std::memcpy(out, &info, is_short ? sizeof(FabricInfoV2) : sizeof info);
  return status;
}

}  // namespace gpuward::nvml
