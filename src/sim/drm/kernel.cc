// The stand-in for the kernel. It serves the probe's reads, writes, ioctls and perf events.

#include <fcntl.h>
#include <unistd.h>

#include <filesystem>
#include <memory>
#include <mutex>
#include <optional>

#include "sim/drm/card.h"
#include "sim/drm/tree.h"
#include "uapi/calls.h"

namespace gpuward::sim {
namespace {

using namespace uapi;

/// Records what a descriptor was last opened for.
struct OpenFileInfo {
  SimGpu* gpu = nullptr;
  std::optional<IntelEngine> engine = {};
  bool counts_all_ticks = false;
  unsigned function = 0;
  // These members are set only if the descriptor is for a file of the simulated tree.
  std::shared_ptr<const FileTree> tree = {};
  const decltype(FileTree::files)::value_type* file = nullptr;
};

std::mutex mutex;
std::map<int, OpenFileInfo> descriptors;

int FailWith(int error) {
  errno = error;
  return -1;
}

int RegisterDescriptor(int fd, const OpenFileInfo& opened) {
  const std::scoped_lock lock(mutex);
  if (fd >= 0) descriptors[fd] = opened;
  return fd;
}

OpenFileInfo FindDescriptor(int fd) {
  const std::scoped_lock lock(mutex);
  return descriptors[fd];
}

std::shared_ptr<const FileTree> CurrentTree(SimState& state) {
  static std::shared_ptr<const FileTree> tree;
  static std::uint32_t made_at = 0;
  const std::scoped_lock lock(mutex);
  if (const std::uint32_t changes = state.changes; !tree || changes != made_at) {
    tree = std::make_shared<FileTree>(TreeOf(state, OwnDirectory()));
    made_at = changes;
  }
  return tree;
}

std::string_view WithinSimulation(std::string_view path) {
  static const std::string real = std::filesystem::weakly_canonical(OwnDirectory());
  for (const std::string_view directory :
       {std::string_view(OwnDirectory()), std::string_view(real)}) {
    if (path.starts_with(directory) && path.size() > directory.size())
      return path.substr(directory.size() + 1);
  }
  return {};
}

/// Applies the file's effect to its GPU. Returns an errno, or 0 if the access may continue.
int ApplyAccess(const SimFile& file) {
  return file.effect == AccessEffect::kNone
             ? 0
             : EnterDriver(*OwnState(), *file.gpu, file.effect == AccessEffect::kWakes);
}

int OpenFile(const char* path, int flags) {
  OpenFileInfo opened;
  if (SimState* state = OwnState()) {
    const std::shared_ptr<const FileTree> tree = CurrentTree(*state);
    if (const auto found = tree->files.find(WithinSimulation(path)); found != tree->files.end()) {
      opened = {.gpu = found->second.gpu, .tree = tree, .file = &*found};
      // Opening a device enters its driver. Any other file does so only when it is read.
      if (const int error = found->first.starts_with("root/dev/") ? ApplyAccess(found->second) : 0;
          error != 0)
        return FailWith(error);
    }
  }
  return RegisterDescriptor(open(path, flags), opened);
}

ssize_t ReadFile(int fd, void* buffer, size_t size, off_t offset) {
  const OpenFileInfo opened = FindDescriptor(fd);
  if (!opened.file) return pread(fd, buffer, size, offset);
  const std::shared_ptr<const FileTree> tree = CurrentTree(*OwnState());
  if (tree != opened.tree && !tree->files.contains(opened.file->first)) return FailWith(ENODEV);
  const SimFile& file =
      tree == opened.tree ? opened.file->second : tree->files.at(opened.file->first);
  if (const int error = ApplyAccess(file); error != 0) return FailWith(error);
  const FileContent content = file.content(OwnState()->Now());
  if (!content) return FailWith(content.error());
  std::string_view rest =
      std::string_view(*content).substr(std::min<std::size_t>(offset, content->size()));
  // A read returns only whole lines.
  if (rest.size() > size) rest = rest.substr(0, rest.rfind('\n', size - 1) + 1);
  return static_cast<ssize_t>(rest.copy(static_cast<char*>(buffer), size));
}

ssize_t ReadFileAt(int fd, void* buffer, size_t size, off_t offset) {
  const OpenFileInfo opened = FindDescriptor(fd);
  if (opened.file && opened.file->second.effect == AccessEffect::kResets) return FailWith(ESPIPE);
  return ReadFile(fd, buffer, size, offset);
}

ssize_t ReadFileOnce(int fd, void* buffer, size_t size) { return ReadFile(fd, buffer, size, 0); }

ssize_t WriteFile(int fd, const void* bytes, size_t size) {
  const OpenFileInfo opened = FindDescriptor(fd);
  if (!opened.file) return write(fd, bytes, size);
  const SimFile& file = opened.file->second;
  int error = file.write ? ApplyAccess(file) : EACCES;
  if (error == 0) error = file.write(std::string(static_cast<const char*>(bytes), size));
  return error == 0 ? static_cast<ssize_t>(size) : FailWith(error);
}

template <typename Head, typename Entry>
std::string EncodeList(const std::vector<Entry>& entries) {
  Head head;
  head.count = static_cast<std::uint32_t>(entries.size());
  return std::string(reinterpret_cast<const char*>(&head), sizeof head) +
         std::string(reinterpret_cast<const char*>(entries.data()), entries.size() * sizeof(Entry));
}

/// Lists the memory regions, with the host's memory first. `describe` stores a region's used bytes
/// in the region.
template <typename Region>
std::vector<Region> Regions(const SimGpu& gpu, double now,
                            void (*describe)(Region&, std::uint64_t)) {
  std::vector<Region> regions{
      {.memory_class = MemoryClass::kSystem, .size = std::uint64_t{64} << 30}};
  describe(regions.back(), 0);
  // On i915, all memory appears free to a caller that lacks the permission for the PMU.
  const bool permitted = ErrnoFor(gpu, "memory_used_bytes") == 0 &&
                         (gpu.driver == KernelDriver::kXe || ErrnoFor(gpu, "perf_pmu") != EACCES);
  for (unsigned tile = 0; tile < gpu.tiles && gpu.Has("memory_total_bytes"); ++tile) {
    regions.push_back(
        {.memory_class = MemoryClass::kDevice,
         .size = static_cast<std::uint64_t>(gpu.At("memory_total_bytes", now)) / gpu.tiles});
    describe(regions.back(),
             permitted ? static_cast<std::uint64_t>(MemoryUsed(gpu, now)) / gpu.tiles : 0);
  }
  return regions;
}

/// The ioctls pass addresses as numbers.
template <typename Object>
Object* At(std::uint64_t address) {
  return reinterpret_cast<Object*>(address);  // NOLINT(performance-no-int-to-ptr)
}

void CopyToAddress(const std::string& answer, std::uint64_t address) {
  answer.copy(At<char>(address), answer.size());
}

int QueryI915(const SimGpu& gpu, double now, const i915::Query& query) {
  i915::QueryItem& item = *At<i915::QueryItem>(query.items);
  const std::string answer = EncodeList<i915::ListHead>(Regions<i915::MemoryRegion>(
      gpu, now, [](auto& region, std::uint64_t used) { region.unallocated = region.size - used; }));
  const auto length = static_cast<std::int32_t>(answer.size());
  const bool valid = item.id == i915::kMemoryRegions && (item.length == 0 || item.length >= length);
  if (valid && item.length > 0) CopyToAddress(answer, item.data);
  item.length = valid ? length : -EINVAL;
  return 0;
}

int QueryXe(const SimGpu& gpu, double now, xe::Query& query) {
  std::vector<xe::Engine> engines;
  for (const IntelEngine& engine : EnginesOf(gpu)) {
    engines.push_back({engine.engine_class, static_cast<std::uint16_t>(engine.instance),
                       static_cast<std::uint16_t>(engine.gt)});
  }
  const std::string answer =
      query.id == xe::kEngines
          ? EncodeList<xe::ListHead>(engines)
          : EncodeList<xe::ListHead>(Regions<xe::MemoryRegion>(
                gpu, now, [](auto& region, std::uint64_t used) { region.used = used; }));
  if (query.id > xe::kMemoryRegions || (query.size != 0 && query.size != answer.size()))
    return FailWith(EINVAL);
  if (query.size != 0) CopyToAddress(answer, query.data);
  query.size = static_cast<std::uint32_t>(answer.size());
  return 0;
}

int Ioctl(int fd, unsigned long request, void* argument) {
  SimGpu* gpu = FindDescriptor(fd).gpu;
  if (!gpu) return FailWith(ENOTTY);
  SimState& state = *OwnState();
  const bool on_xe = gpu->driver == KernelDriver::kXe;
  if (const int error = EnterDriver(state, *gpu, on_xe); error != 0) return FailWith(error);
  const bool wedged = gpu->fault == SimFault::kNeedsReset;
  if (on_xe && wedged) return FailWith(ECANCELED);
  if (on_xe)
    return request == xe::kQuery ? QueryXe(*gpu, state.Now(), *static_cast<xe::Query*>(argument))
                                 : FailWith(EINVAL);
  if (request == i915::kThrottle) return wedged ? FailWith(EIO) : 0;
  return request == i915::kQuery
             ? QueryI915(*gpu, state.Now(), *static_cast<i915::Query*>(argument))
             : FailWith(EINVAL);
}

int OpenCounter(std::uint32_t pmu, std::uint64_t event, int /*cpu*/) {
  SimState* state = OwnState();
  if (!state || pmu - kFirstPmuType >= state->gpu_count) return FailWith(ENOENT);
  SimGpu& gpu = state->gpus[pmu - kFirstPmuType];
  const bool on_xe = gpu.driver == KernelDriver::kXe;
  if (const int error = ErrnoFor(gpu, "perf_pmu"); error != 0) return FailWith(error);
  if (const int error = EnterDriver(*state, gpu, on_xe); error != 0) return FailWith(error);
  const unsigned function = on_xe ? event >> 44 & 0xFFFF : 0;
  event -= std::uint64_t{function} << 44;
  for (const IntelEngine& engine : EnginesOf(gpu)) {
    const auto kind = static_cast<std::uint64_t>(engine.engine_class);
    const std::uint64_t busy =
        on_xe ? std::uint64_t{engine.gt} << 60 | kind << 20 | engine.instance << 12 | 2
              : kind << 12 | engine.instance << 4;
    if (event != busy && (!on_xe || event != busy + 1)) continue;
    const int fd = open(RenderNodePath(*state, gpu, OwnDirectory()).c_str(), O_RDONLY | O_CLOEXEC);
    struct flock awake{};
    awake.l_type = F_RDLCK;
    if (on_xe) fcntl(fd, F_OFD_SETLK, &awake);
    return RegisterDescriptor(fd, {&gpu, engine, event != busy, function});
  }
  return FailWith(ENOENT);
}

/// Each function has an equal share of the time. The virtual functions do all of the work, each in
/// proportion to its number.
double ShareOf(const OpenFileInfo& counter) {
  const double count = VirtualFunctionCount(*counter.gpu);
  if (counter.function > count) return 0;
  if (count == 0 || counter.counts_all_ticks) return 1 / (count + 1);
  return 2 * counter.function / (count * (count + 1));
}

ssize_t ReadCounter(int fd, std::uint64_t* count) {
  const OpenFileInfo counter = FindDescriptor(fd);
  if (!counter.engine) return FailWith(EBADF);
  SimState& state = *OwnState();
  SimGpu& gpu = *counter.gpu;
  const bool on_xe = gpu.driver == KernelDriver::kXe;
  if (const int error = EnterDriver(state, gpu, on_xe); error != 0) return FailWith(error);
  const double seconds =
      counter.counts_all_ticks ? state.Now() : counter.engine->BusySeconds(gpu, state.Now());
  *count =
      static_cast<std::uint64_t>(seconds * (on_xe ? kXeTicksPerSecond * ShareOf(counter) : 1e9));
  return sizeof *count;
}

bool IsLive(int fd) { return FindDescriptor(fd).file != nullptr || IsInSysfsOrProc(fd); }

}  // namespace

extern "C" [[gnu::visibility("default")]] const uapi::KernelCalls gpuward_kernel_calls{
    OpenFile, ReadFileAt, ReadFileOnce, WriteFile, Ioctl, OpenCounter, ReadCounter, IsLive};

}  // namespace gpuward::sim
