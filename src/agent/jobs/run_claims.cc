#include "agent/jobs/run_claims.h"

#include "config/hold_names.h"
#include "host/abstract_socket.h"
#include "model/device_ref.h"

namespace gpuward::agent {

void AddRunClaims(Node& node) {
  for (Gpu& gpu : node.gpus) {
    const auto add_if_held = [&](DeviceRef device) {
      const auto holder =
          FindAbstractListener(config::HoldName(config::DeviceKey(node, device.Uuid())));
      if (!holder) return;
      const std::string id = holder->pid > 0 ? std::to_string(holder->pid) : "unknown";
      gpu.claims.push_back({{OwnerKind::kRun, id}, device.PartitionUuid()});
    };
    add_if_held({&gpu});
    for (const Partition& partition : gpu.sample.partitions) add_if_held({&gpu, &partition});
  }
}

}  // namespace gpuward::agent
