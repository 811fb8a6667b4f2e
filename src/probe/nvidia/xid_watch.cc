#include "probe/nvidia/xid_watch.h"

namespace gpuward::probe::nvidia {

XidWatch::XidWatch(const Library& nvml, Device device) : nvml_(nvml) {
  Return status = nvml.EventSetCreate(&events_);
  // Xids alone: one event type that the GPU lacks would have the whole mask rejected.
  if (status == Return::kSuccess) status = nvml.DeviceRegisterEvents(device, kEventXid, events_);
  if (status != Return::kSuccess) last_ = Unread(status);
}

XidWatch::~XidWatch() {
  if (events_) nvml_.EventSetFree(events_);
}

Reading XidWatch::Last() {
  constexpr int kMostEventsInRound = 64;
  for (int taken = 0; last_ && taken < kMostEventsInRound; ++taken) {
    EventData event{};
    const Return status = nvml_.EventSetWait_v2(events_, &event, 0);
    if (status == Return::kTimeout) break;
    if (status != Return::kSuccess) return Unread(status);
    if (event.type == kEventXid) last_ = static_cast<double>(event.data);
  }
  return last_;
}

}  // namespace gpuward::probe::nvidia
