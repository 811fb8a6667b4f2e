// Generates the files that show processes as DRM clients: their descriptors, their fdinfo, and the
// client list in debugfs.

#include <fmt/core.h>

#include "sim/drm/card.h"
#include "sim/drm/layout.h"

namespace gpuward::sim {
namespace {

std::string IntelEngines(const SimGpu& gpu, const SimProcess& process, double now) {
  constexpr std::array kI915{"render", "copy", "video", "video-enhance", "compute"};
  constexpr std::array kXe{"rcs", "bcs", "vcs", "vecs", "ccs"};
  std::map<std::size_t, std::pair<double, int>> by_class;
  for (const IntelEngine& engine : EnginesOf(gpu)) {
    auto& [seconds, capacity] = by_class[static_cast<std::size_t>(engine.engine_class)];
    seconds += engine.BusySeconds(gpu, now) * process.share;
    ++capacity;
  }
  const bool xe = gpu.driver == KernelDriver::kXe;
  std::string text;
  for (const auto& [kind, use] : by_class) {
    text += xe ? fmt::format("drm-cycles-{0}:\t{1:.0f}\ndrm-total-cycles-{0}:\t{2:.0f}\n",
                             kXe[kind], use.first * kXeTicksPerSecond, now * kXeTicksPerSecond)
               : fmt::format("drm-engine-{}:\t{:.0f} ns\n", kI915[kind], use.first * 1e9);
    if (use.second > 1)
      text +=
          fmt::format("drm-engine-capacity-{}:\t{}\n", xe ? kXe[kind] : kI915[kind], use.second);
  }
  return text;
}

std::string Fdinfo(const SimGpu& gpu, const SimProcess& process, std::uint64_t client, double now) {
  std::string text = fmt::format("pos:\t0\nflags:\t02100002\ndrm-driver:\t{}\ndrm-client-id:\t{}\n",
                                 kKernelDriverNames[static_cast<std::size_t>(gpu.driver)], client);
  if (process.partition == 0) text += fmt::format("drm-pdev:\t{}\n", PciAddress(gpu));
  const std::uint64_t kibibytes = process.memory / 1024;
  if (gpu.IsIntel()) {
    const bool xe = gpu.driver == KernelDriver::kXe;
    return text +
           fmt::format(
               "drm-total-{0}:\t4 MiB\ndrm-resident-{0}:\t4 MiB\ndrm-total-{1}:\t{2} "
               "KiB\ndrm-shared-{1}:\t0\ndrm-resident-{1}:\t{2} KiB\n",
               xe ? "gtt" : "system0", xe ? "vram0" : "local0", kibibytes) +
           IntelEngines(gpu, process, now);
  }
  if (!gpu.IsAmd()) return text;
  text += fmt::format(
      "drm-memory-vram:\t{} KiB\ndrm-memory-gtt: \t2048 KiB\ndrm-memory-cpu: \t0 KiB\n", kibibytes);
  if (!process.Has(SimContext::kGraphics)) return text;
  return text + fmt::format("drm-engine-gfx:\t{:.0f} ns\n",
                            gpu.Accumulated("utilization_ratio", now) * process.share * 1e9);
}

std::string ClientList(const SimState& state, const SimGpu& gpu, double now) {
  std::string text = fmt::format("{:>20} {:>5} {:>3} master a {:>5} {:>10}\n", "command", "tgid",
                                 "dev", "uid", "magic");
  for (const SimProcess& process : gpu.ProcessSlots()) {
    if (!process.RunsAt(now)) continue;
    text += fmt::format("{:>20} {:5} {:3}   n    n {:5} {:10}\n", "client", process.pid.load(),
                        RenderMinor(state, gpu), 0, 0);
  }
  return text;
}

}  // namespace

void AddClients(const CardFolders& card, const TreeFolder& proc) {
  const SimGpu& gpu = card.gpu;
  const int position = PositionOf(card.state, gpu);
  for (const SimProcess& process : gpu.ProcessSlots()) {
    if (process.pid == 0 || process.partition >= PartitionCount(gpu)) continue;
    const TreeFolder folder = proc / std::to_string(process.pid);
    if (gpu.IsAmd() && process.Has(SimContext::kCompute)) (folder / "fd").Link("3", "/dev/kfd");
    const auto slot = &process - gpu.processes.data();
    const std::uint64_t client =
        (process.pid * kMaxGpus + position) * kMaxPartitions + process.partition;
    // Each client has two descriptors, as after a dup.
    for (const auto copy : {0, 1}) {
      const std::string fd = std::to_string(4 + 2 * (position * kMaxProcesses + slot) + copy);
      (folder / "fd")
          .Link(fd, fmt::format("/dev/dri/renderD{}", RenderMinor(card.state, gpu) +
                                                          static_cast<int>(process.partition)));
      (folder / "fdinfo")
          .Dynamic(
              fd,
              gpu.driver == KernelDriver::kXe ? AccessEffect::kWakes : AccessEffect::kEntersDriver,
              [&gpu, &process, client](double now) -> FileContent {
                if (!process.RunsAt(now)) return std::unexpected(ENOENT);
                return Fdinfo(gpu, process, client, now);
              });
    }
  }
  if (!gpu.Has("client_list")) return;
  (card.root / fmt::format("sys/kernel/debug/dri/{}", gpu.minor))
      .Dynamic("clients", AccessEffect::kEntersDriver,
               [&state = card.state, &gpu](double now) { return ClientList(state, gpu, now); });
}

}  // namespace gpuward::sim
