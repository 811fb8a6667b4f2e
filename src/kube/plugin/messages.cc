#include "kube/plugin/messages.h"

#include <algorithm>

#include <boost/iterator/counting_iterator.hpp>

#include "net/grpc/protobuf.h"

namespace gpuward::kube::messages {
namespace {

using namespace grpc;
using protozero::pbf_reader;
using protozero::pbf_wire_type;

// The limit is for one resource in one container. Only memory that is counted in device IDs needs
// more.
constexpr std::size_t kMaxHeld = 256;

std::string EncodeDevice(const OfferedDevice& offered, int replica, bool healthy) {
  std::string bytes = WritePair(offered.IdOf(replica), healthy ? "Healthy" : "Unhealthy");
  if (offered.numa_node >= 0) {
    const std::string node =
        WriteMessage([&](pbf_writer& numa) { numa.add_int64(1, *offered.numa_node); });
    pbf_writer(bytes).add_message(
        3, WriteMessage([&](pbf_writer& topology) { topology.add_message(1, node); }));
  }
  return bytes;
}

void WriteEdits(pbf_writer& response, const ContainerEdits& edits) {
  for (const auto& [name, value] : edits.environment)
    response.add_message(1, WritePair(name, value));
  for (const auto& [path, host_path, writable] : edits.mounts) {
    std::string mount = WritePair(path, host_path);
    pbf_writer(mount).add_bool(3, !writable);
    response.add_message(2, mount);
  }
  for (const FileMapping& file : edits.devices) {
    std::string device = WritePair(file.path, file.host_path);
    pbf_writer(device).add_string(3, "rw");
    response.add_message(3, device);
  }
  for (const auto& [name, value] : edits.annotations)
    response.add_message(4, WritePair(name, value));
  for (const std::string& name : edits.cdi_devices)
    response.add_message(5, WriteMessage([&](pbf_writer& device) { device.add_string(1, name); }));
}

void AddDraDevices(std::string_view container, const Owner& owner, std::vector<HeldDevice>& held) {
  for (const std::string_view claim : ReadFields(container, 5)) {
    for (const std::string_view device : ReadFields(claim, 4)) {
      if (ReadString(device, 2) == kDraDriver)
        held.push_back({owner, std::string(kDraResource), ReadString(device, 4),
                        ReadString(claim, 3) + "/" + ReadString(claim, 2)});
    }
  }
}

void AddPod(std::string_view pod, PodResources& resources) {
  const Owner names{OwnerKind::kPod, "", ReadString(pod, 2), ReadString(pod, 1)};
  resources.pods.push_back(names);
  for (const std::string_view container : ReadFields(pod, 3)) {
    Owner owner = names;
    owner.container_name = ReadString(container, 1);
    std::map<std::string, std::size_t> counts;
    for (const std::string_view devices : ReadFields(container, 2)) {
      const std::string resource = ReadString(devices, 1);
      IdRanges& ranges = resources.id_ranges[resource];
      for (const std::string_view id : ReadFields(devices, 2)) AddToRanges(ranges, id);
      if (resource.ends_with("/vgpu-memory") || resource.ends_with("/vgpu-cores")) continue;
      for (std::string& id : ReadStrings(devices, 2)) {
        if (++counts[resource] <= kMaxHeld)
          resources.held.push_back({owner, resource, std::move(id)});
      }
    }
    AddDraDevices(container, owner, resources.held);
  }
}

}  // namespace

std::string RegisterRequest(std::string_view socket_name, std::string_view name,
                            const OfferedResource& resource) {
  return WriteMessage([&](pbf_writer& request) {
    request.add_string(1, "v1beta1");
    request.add_string(2, std::string(socket_name));
    request.add_string(3, std::string(name));
    request.add_message(4, DevicePluginOptions(resource));
  });
}

std::string DevicePluginOptions(const OfferedResource& resource) {
  // The options say whether kubelet should call PreStartContainer and GetPreferredAllocation.
  return WriteMessage([&](pbf_writer& options) {
    if (resource.is_vgpu_count) options.add_bool(1, true);
    options.add_bool(2, resource.is_gpus);
  });
}

std::string ListAndWatchResponse(const OfferedResource& resource) {
  return WriteMessage([&](pbf_writer& response) {
    for (const OfferedDevice& offered : resource.devices) {
      for (int replica = 0; replica < offered.replicas; ++replica)
        response.add_message(1, EncodeDevice(offered, replica, offered.why_unhealthy.empty()));
    }
  });
}

std::size_t MaxListBytes(const OfferedResource& resource) {
  constexpr std::size_t kTagAndLength = 2;
  std::size_t size = 0;
  for (const OfferedDevice& offered : resource.devices) {
    // IDs grow with their number, so they come in a few runs of one length.
    for (int end = offered.replicas; end > 0;) {
      const std::size_t length = offered.IdOf(end - 1).size();
      const int start = *std::partition_point(
          boost::counting_iterator<int>(0), boost::counting_iterator<int>(end),
          [&](int replica) { return offered.IdOf(replica).size() < length; });
      size +=
          (end - start) *
          (kTagAndLength +
           EncodeDevice(offered, start, offered.id_style == OfferedDevice::IdStyle::kShort).size());
      end = start;
    }
  }
  return size;
}

Result<std::vector<PreferenceRequest>> ReadPreferredAllocationRequest(std::string_view message) {
  return CatchDamage([&] {
    std::vector<PreferenceRequest> preferences;
    for (const std::string_view container : ReadFields(message, 1)) {
      PreferenceRequest& preference = preferences.emplace_back(
          PreferenceRequest{ReadStrings(container, 1), ReadStrings(container, 2)});
      for (pbf_reader reader(container.data(), container.size());
           reader.next(3, pbf_wire_type::varint);)
        preference.count = std::max(reader.get_int32(), 0);
    }
    return preferences;
  });
}

std::string PreferredAllocationResponse(const DeviceIdsByContainer& containers) {
  return WriteMessage([&](pbf_writer& response) {
    for (const std::vector<std::string>& ids : containers) {
      response.add_message(1, WriteMessage([&](pbf_writer& container) {
                             for (const std::string& id : ids) container.add_string(1, id);
                           }));
    }
  });
}

Result<DeviceIdsByContainer> ReadAllocateRequest(std::string_view message) {
  return CatchDamage([&] {
    DeviceIdsByContainer containers;
    for (const std::string_view container : ReadFields(message, 1))
      containers.push_back(ReadStrings(container, 1));
    return containers;
  });
}

std::string AllocateResponse(std::span<const ContainerEdits> containers) {
  return WriteMessage([&](pbf_writer& response) {
    for (const ContainerEdits& edits : containers)
      response.add_message(
          1, WriteMessage([&](pbf_writer& container) { WriteEdits(container, edits); }));
  });
}

Result<std::vector<std::string>> ReadPreStartContainerRequest(std::string_view message) {
  return CatchDamage([&] { return ReadStrings(message, 1); });
}

std::string GetPodResourcesRequest(const Owner& pod) {
  return WritePair(pod.pod_name, pod.pod_namespace);
}

Result<PodResources> ReadPodResourcesResponse(std::string_view message) {
  return CatchDamage([&] {
    PodResources resources;
    for (const std::string_view pod : ReadFields(message, 1)) AddPod(pod, resources);
    return resources;
  });
}

}  // namespace gpuward::kube::messages
