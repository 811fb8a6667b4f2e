// The stand-in's process lists and events.

#include <chrono>
#include <cstring>
#include <thread>
#include <vector>

#include "sim/nvidia/entry.h"

namespace gpuward::nvml {

using namespace sim;

struct EventSetObject {
  struct Subscription {
    SimGpu* gpu;
    std::uint32_t seen;
  };
  std::vector<Subscription> subscriptions;
};

namespace {

std::vector<const SimProcess*> Running(const CallTarget& t) {
  std::vector<const SimProcess*> running;
  for (const SimProcess& process : std::span(t.gpu.processes).first(t.gpu.process_slots_used)) {
    if (process.RunsAt(t.now) && (t.mig_slot < 0 || process.mig_slot == t.mig_slot))
      running.push_back(&process);
  }
  return running;
}

Return CheckRoom(std::size_t needed, unsigned* count, const void* entries) {
  const bool fits = needed == 0 || (entries != nullptr && needed <= *count);
  *count = static_cast<unsigned>(needed);
  return fits ? Return::kSuccess : Return::kInsufficientSize;
}

template <typename Entry>
Return List(NvmlCall call, SimContext context, Device device, unsigned* count, Entry* entries) {
  return OnDevice(call, device, [&](const CallTarget& t) {
    if (t.mig_slot < 0 && t.MigIsOn() && !IsPrivileged()) return Return::kNoPermission;
    std::vector<const SimProcess*> listed = Running(t);
    std::erase_if(listed, [&](auto* p) { return !p->contexts[static_cast<std::size_t>(context)]; });
    const Return status = CheckRoom(listed.size(), count, entries);
    if (status != Return::kSuccess) return status;

    const bool oversized = kCallNames[static_cast<std::size_t>(call)].ends_with("_v3") &&
                           t.state.driver_version.View().starts_with("535.54");
    auto* next = reinterpret_cast<char*>(entries);
    for (const SimProcess* process : listed) {
      const SimMigInstance* mig = process->mig_slot < 0 ? nullptr : &t.gpu.mig[process->mig_slot];
      const ProcessInfo entry{process->pid, process->memory, mig ? mig->gpu_instance : kNoInstance,
                              mig ? mig->compute_instance : kNoInstance};
      std::memcpy(next, &entry, sizeof(Entry));  // The old struct is a prefix of the new struct.
      next += oversized ? 32 : sizeof(Entry);
    }
    return status;
  });
}

}  // namespace

#define GPUWARD_DEFINE_LIST(name, suffix, Entry, context)                                     \
  Return nvmlDeviceGet##name##RunningProcesses##suffix(Device device, unsigned* count,        \
                                                       std::add_pointer_t<Entry> entries) {   \
    return List(NvmlCall::kDeviceGet##name##RunningProcesses##suffix, context, device, count, \
                entries);                                                                     \
  }
#define GPUWARD_DEFINE_LISTS(name, context)            \
  GPUWARD_DEFINE_LIST(name, , ProcessInfoV1, context)  \
  GPUWARD_DEFINE_LIST(name, _v2, ProcessInfo, context) \
  GPUWARD_DEFINE_LIST(name, _v3, ProcessInfo, context)

GPUWARD_DEFINE_LISTS(Compute, SimContext::kCompute)
GPUWARD_DEFINE_LISTS(Graphics, SimContext::kGraphics)
GPUWARD_DEFINE_LISTS(MPSCompute, SimContext::kMps)

// There is a sample every sixth of a second, in which the processes share the load equally.
Return nvmlDeviceGetProcessUtilization(Device device, ProcessSample* samples, unsigned* count,
                                       Uint64 since) {
  return OnGpu(NvmlCall::kDeviceGetProcessUtilization, device, [&](const CallTarget& t) {
    constexpr Uint64 kPeriod = 166'667;
    if (t.MigIsOn()) return Return::kNotSupported;
    const Uint64 now =
        std::chrono::system_clock::now().time_since_epoch() / std::chrono::microseconds(1);
    const Uint64 newest = now - now % kPeriod;
    const std::vector<const SimProcess*> running = Running(t);
    unsigned percent = 0;
    const double per = 0.01 * static_cast<double>(std::max<std::size_t>(running.size(), 1));
    t.ReturnValue("utilization_ratio", &percent, per);
    if (running.empty() || percent == 0 || newest <= since) return Return::kNotFound;
    const Return status = CheckRoom(running.size(), count, samples);
    for (std::size_t i = 0; status == Return::kSuccess && i < running.size(); ++i) {
      samples[i] = {running[i]->pid, newest, percent, percent / 2, 0, 0};
      t.ReturnValue("encoder_utilization_ratio", &samples[i].encoder, per);
      t.ReturnValue("decoder_utilization_ratio", &samples[i].decoder, per);
    }
    return status;
  });
}

Return nvmlSystemGetProcessName(unsigned pid, char* text, unsigned size) {
  return OnDriver(NvmlCall::kSystemGetProcessName, [&](SimState&) {
    for (const SimGpu* gpu : ListedGpus()) {
      for (const SimProcess& process : std::span(gpu->processes).first(gpu->process_slots_used)) {
        if (process.pid == pid && size > 0)
          return CopyText(process.name.View().substr(0, size - 1), text, size);
      }
    }
    return Return::kNotFound;
  });
}

Return nvmlEventSetCreate(EventSet* events) {
  return OnDriver(NvmlCall::kEventSetCreate, [&](SimState&) {
    *events = new EventSetObject;
    return Return::kSuccess;
  });
}

Return nvmlEventSetFree(EventSet events) {
  delete events;
  return OnDriver(NvmlCall::kEventSetFree, [](SimState&) { return Return::kSuccess; });
}

Return nvmlDeviceRegisterEvents(Device device, Uint64 types, EventSet events) {
  return OnGpu(NvmlCall::kDeviceRegisterEvents, device, [&](const CallTarget& t) {
    if (types != kEventXid) return Return::kNotSupported;
    events->subscriptions.push_back({&t.gpu, t.gpu.xids_raised});
    return Return::kSuccess;
  });
}

Return nvmlEventSetWait_v2(EventSet events, EventData* event, unsigned milliseconds) {
  return OnDriver(NvmlCall::kEventSetWait_v2, [&](SimState& state) {
    constexpr unsigned kStep = 10;
    for (unsigned left = milliseconds;; left -= std::min(left, kStep)) {
      for (auto& [gpu, seen] : events->subscriptions) {
        if (seen == gpu->xids_raised) continue;
        const RaisedXid& xid = gpu->recent_xids[seen++ % gpu->recent_xids.size()];
        *event = {HandleOf(state, *gpu), kEventXid, xid.code, xid.gpu_instance, kNoInstance};
        return Return::kSuccess;
      }
      if (left == 0) return Return::kTimeout;
      std::this_thread::sleep_for(std::chrono::milliseconds(kStep));
    }
  });
}

}  // namespace gpuward::nvml
