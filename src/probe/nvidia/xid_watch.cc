#include "probe/nvidia/xid_watch.h"

namespace gpuward::probe::nvidia {

XidWatch::XidWatch(const NvmlLibrary& nvml, Device device) : nvml_(nvml) {
  Return status = nvml.EventSetCreate(&events_);
  // Only Xids are requested, because NVML rejects the whole mask if the GPU lacks any event type in
  // it.
  if (status == Return::kSuccess) status = nvml.DeviceRegisterEvents(device, kEventXid, events_);
  if (status != Return::kSuccess) state_ = AbsentFor(status);
}

XidWatch::~XidWatch() {
  if (events_) nvml_.EventSetFree(events_);
}

std::vector<Xid> XidWatch::Take() {
  constexpr int kMaxEventsAtOnce = 64;
  std::vector<Xid> xids;
  for (int taken = 0; state_ && taken < kMaxEventsAtOnce; ++taken) {
    EventData event{};
    if (nvml_.EventSetWait_v2(events_, &event, 0) != Return::kSuccess) break;
    if (event.type != kEventXid) continue;
    Xid& xid = xids.emplace_back(static_cast<int>(event.data));
    if (event.gpu_instance != kNoInstance) xid.gpu_instance = static_cast<int>(event.gpu_instance);
  }
  return xids;
}

}  // namespace gpuward::probe::nvidia
