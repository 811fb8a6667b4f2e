#include "kube/plugin/wire.h"

#include <protozero/pbf_reader.hpp>
#include <protozero/pbf_writer.hpp>

namespace gpuward::kube::wire {
namespace {

using protozero::pbf_reader;
using protozero::pbf_wire_type;
using protozero::pbf_writer;

/// The values of a field that is text or a message. They are views of `message`.
std::vector<std::string_view> Fields(std::string_view message, protozero::pbf_tag_type number) {
  std::vector<std::string_view> values;
  for (pbf_reader reader(message.data(), message.size());
       reader.next(number, pbf_wire_type::length_delimited);) {
    const protozero::data_view value = reader.get_view();
    values.emplace_back(value.data(), value.size());
  }
  return values;
}

std::vector<std::string> Texts(std::string_view message, protozero::pbf_tag_type number) {
  const std::vector<std::string_view> values = Fields(message, number);
  return {values.begin(), values.end()};
}

std::string Text(std::string_view message, protozero::pbf_tag_type number) {
  const std::vector<std::string_view> values = Fields(message, number);
  return values.empty() ? "" : std::string(values.back());
}

template <typename Read>
Result<std::invoke_result_t<Read>> Guarded(Read read) {
  try {
    return read();
  } catch (const protozero::exception& error) {
    return Refuse(fmt::format("the message is damaged: {}", error.what()));
  }
}

/// Unlike protozero's nested writers, this keeps a message that is empty.
template <typename Write>
std::string Message(Write write) {
  std::string bytes;
  pbf_writer writer(bytes);
  write(writer);
  return bytes;
}

/// A map's entry, a mount and a device all start with two texts.
std::string Pair(const std::string& first, const std::string& second) {
  return Message([&](pbf_writer& pair) {
    pair.add_string(1, first);
    pair.add_string(2, second);
  });
}

std::string Device(const Lot& lot, int replica, bool healthy) {
  std::string bytes = Pair(lot.IdOf(replica), healthy ? "Healthy" : "Unhealthy");
  if (lot.numa_node >= 0) {
    const std::string node = Message([&](pbf_writer& numa) { numa.add_int64(1, *lot.numa_node); });
    pbf_writer(bytes).add_message(
        3, Message([&](pbf_writer& topology) { topology.add_message(1, node); }));
  }
  return bytes;
}

void WriteGrant(pbf_writer& response, const Grant& grant) {
  for (const auto& [name, value] : grant.environment) response.add_message(1, Pair(name, value));
  for (const auto& [path, host_path] : grant.mounts) {
    std::string mount = Pair(path, host_path);
    pbf_writer(mount).add_bool(3, true);  // Read-only.
    response.add_message(2, mount);
  }
  for (const auto& [path, host_path] : grant.devices) {
    std::string device = Pair(path, host_path);
    pbf_writer(device).add_string(3, "rw");
    response.add_message(3, device);
  }
  for (const auto& [name, value] : grant.annotations) response.add_message(4, Pair(name, value));
  for (const std::string& name : grant.cdi_devices)
    response.add_message(5, Message([&](pbf_writer& device) { device.add_string(1, name); }));
}

void AddHeld(std::string_view pod, std::vector<HeldDevice>& held) {
  for (const std::string_view container : Fields(pod, 3)) {
    const Owner owner{OwnerKind::kPod, "", Text(pod, 2), Text(pod, 1), Text(container, 1)};
    for (const std::string_view devices : Fields(container, 2)) {
      const std::string resource = Text(devices, 1);
      for (std::string& id : Texts(devices, 2)) held.push_back({owner, resource, std::move(id)});
    }
  }
}

}  // namespace

std::string RegisterRequest(std::string_view socket_name, std::string_view name,
                            const Resource& resource) {
  return Message([&](pbf_writer& request) {
    request.add_string(1, "v1beta1");
    request.add_string(2, std::string(socket_name));
    request.add_string(3, std::string(name));
    request.add_message(4, DevicePluginOptions(resource));
  });
}

std::string DevicePluginOptions(const Resource& resource) {
  // Whether GetPreferredAllocation is worth calling.
  return Message([&](pbf_writer& options) { options.add_bool(2, resource.of_gpus); });
}

std::string ListAndWatchResponse(const Resource& resource) {
  return Message([&](pbf_writer& response) {
    for (const Lot& lot : resource.lots) {
      for (int replica = 0; replica < lot.replicas; ++replica)
        response.add_message(1, Device(lot, replica, lot.trouble.empty()));
    }
  });
}

std::size_t LargestListOf(const Resource& resource) {
  constexpr std::size_t kTagAndLength = 2;
  std::size_t size = 0;
  for (const Lot& lot : resource.lots)
    size += lot.replicas * (kTagAndLength + Device(lot, lot.replicas - 1, false).size());
  return size;
}

Result<std::vector<Wish>> ReadPreferredAllocationRequest(std::string_view message) {
  return Guarded([&] {
    std::vector<Wish> wishes;
    for (const std::string_view container : Fields(message, 1)) {
      Wish& wish = wishes.emplace_back(Wish{Texts(container, 1), Texts(container, 2)});
      for (pbf_reader reader(container.data(), container.size());
           reader.next(3, pbf_wire_type::varint);)
        wish.count = std::max(reader.get_int32(), 0);
    }
    return wishes;
  });
}

std::string PreferredAllocationResponse(const Devices& containers) {
  return Message([&](pbf_writer& response) {
    for (const std::vector<std::string>& ids : containers) {
      response.add_message(1, Message([&](pbf_writer& container) {
                             for (const std::string& id : ids) container.add_string(1, id);
                           }));
    }
  });
}

Result<Devices> ReadAllocateRequest(std::string_view message) {
  return Guarded([&] {
    Devices containers;
    for (const std::string_view container : Fields(message, 1))
      containers.push_back(Texts(container, 1));
    return containers;
  });
}

std::string AllocateResponse(std::span<const Grant> containers) {
  return Message([&](pbf_writer& response) {
    for (const Grant& grant : containers)
      response.add_message(1,
                           Message([&](pbf_writer& container) { WriteGrant(container, grant); }));
  });
}

Result<PodResources> ReadListPodResourcesResponse(std::string_view message) {
  return Guarded([&] {
    const std::vector<std::string_view> pods = Fields(message, 1);
    PodResources resources{.has_pods = !pods.empty()};
    for (const std::string_view pod : pods) AddHeld(pod, resources.held);
    return resources;
  });
}

}  // namespace gpuward::kube::wire
