#include "probe/drm/kernel.h"

#include <dlfcn.h>
#include <fcntl.h>
#include <linux/perf_event.h>
#include <sys/ioctl.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <memory>
#include <mutex>
#include <unordered_map>

#include "base/text/strings.h"
#include "base/time/clock.h"
#include "host/sysfs.h"
#include "probe/driver.h"
#include "uapi/calls.h"

namespace gpuward::probe::drm {
namespace {

constexpr std::size_t kMaxFileBytes = std::size_t{1} << 20;
constexpr std::size_t kPage = 4096;
// Some files return only whole lines, so one read may return a little less than a page.
constexpr std::size_t kMinOfLongFile = kPage / 2;
constexpr std::size_t kMaxOpenFiles = 512;  // This is half of the common limit on descriptors.
constexpr std::chrono::seconds kTimeToKeepOpen{60};

int OpenPerfEvent(std::uint32_t pmu, std::uint64_t event, int cpu) {
  perf_event_attr wanted{};
  wanted.type = pmu;
  wanted.size = sizeof wanted;
  wanted.config = event;
  return static_cast<int>(syscall(SYS_perf_event_open, &wanted, -1, cpu, -1, PERF_FLAG_FD_CLOEXEC));
}

// NOLINTNEXTLINE(bugprone-throwing-static-initialization): constinit rules that out.
constinit uapi::KernelCalls calls{
    .open = [](const char* path, int flags) { return open(path, flags); },
    .pread = pread,
    .read = read,
    .write = write,
    .ioctl = [](int fd, unsigned long request, void* data) { return ioctl(fd, request, data); },
    .open_counter = OpenPerfEvent,
    .read_counter = [](int fd, std::uint64_t* count) { return read(fd, count, sizeof *count); },
    .is_live = uapi::IsInSysfsOrProc,
};

template <typename Call>
SystemResult<int> CallKernel(Call call) {
  const auto result = TEMP_FAILURE_RETRY(call());
  const int error = errno;
  NoteProgress();
  if (result < 0) return std::unexpected(error);
  return static_cast<int>(result);
}

SystemResult<Fd> OpenPath(const std::string& path, int flags) {
  return Fd(
      TRY(CallKernel([&] { return calls.open(path.c_str(), flags | O_CLOEXEC | O_NOCTTY); })));
}

/// Reads the whole file. The kernel generates the text again for each read at offset 0. A read that
/// returns fewer than `min` bytes has reached the end.
SystemResult<std::string> ReadFromStart(const Fd& file, std::size_t min = kPage) {
  std::string bytes;
  std::array<char, kPage> page;
  for (std::size_t size = page.size(); size >= min;) {
    size = TRY(CallKernel(
        [&] { return calls.pread(file.Get(), page.data(), page.size(), std::ssize(bytes)); }));
    bytes.append(page.data(), size);
    if (bytes.size() > kMaxFileBytes) return std::unexpected(EFBIG);
  }
  return bytes;
}

class OpenFiles {
 public:
  /// Returns null if the file is not open.
  std::shared_ptr<const Fd> Find(const std::string& path) {
    const std::scoped_lock lock(mutex_);
    if (const auto now = SinceBoot(); now >= emptied_at_ + kTimeToKeepOpen) {
      files_.clear();
      emptied_at_ = now;
    }
    const auto found = files_.find(path);
    return found == files_.end() ? nullptr : found->second;
  }

  void Keep(const std::string& path, std::shared_ptr<const Fd> file) {
    const std::scoped_lock lock(mutex_);
    files_.erase(path);
    if (file && files_.size() < kMaxOpenFiles) files_.emplace(path, std::move(file));
  }

 private:
  std::mutex mutex_;
  std::unordered_map<std::string, std::shared_ptr<const Fd>> files_;
  std::chrono::nanoseconds emptied_at_{};
};

}  // namespace

Result<> UseStandIn(const std::string& library) {
  void* handle = dlopen(library.c_str(), RTLD_NOW);
  const void* table = handle ? dlsym(handle, uapi::kCallsSymbol) : nullptr;
  if (!table) return Fail(dlerror());
  calls = *static_cast<const uapi::KernelCalls*>(table);
  return {};
}

SystemResult<std::string> Poll(const std::string& path) {
  static OpenFiles open_files;
  if (const std::shared_ptr<const Fd> kept = open_files.Find(path)) {
    // If this read fails, the file's device or process may have been replaced, so the file is
    // reopened.
    if (SystemResult<std::string> bytes = ReadFromStart(*kept)) return bytes;
    open_files.Keep(path, nullptr);
  }
  const auto file = std::make_shared<const Fd>(TRY(OpenPath(path, O_RDONLY)));
  std::string bytes = TRY(ReadFromStart(*file));
  if (calls.is_live(file->Get())) open_files.Keep(path, file);
  return bytes;
}

SystemResult<std::string> ReadText(const std::string& path) {
  return std::string(
      AttributeText(TRY(ReadFromStart(TRY(OpenPath(path, O_RDONLY)), kMinOfLongFile))));
}

SystemResult<std::string> ReadOnce(const std::string& path) {
  const Fd file = TRY(OpenPath(path, O_RDONLY));
  std::string text(kPage, '\0');
  text.resize(TRY(CallKernel([&] { return calls.read(file.Get(), text.data(), text.size()); })));
  return std::string(AttributeText(text));
}

SystemResult<> WriteText(const std::string& path, std::string_view text) {
  const Fd file = TRY(OpenPath(path, O_WRONLY | O_TRUNC));
  const std::string line = std::string(text) + '\n';
  TRY(CallKernel([&] { return calls.write(file.Get(), line.data(), line.size()); }));
  return {};
}

Reading ReadNumber(const std::string& path, UnitScale unit) {
  const SystemResult<std::string> bytes = Poll(path);
  if (!bytes) return AbsentFor(bytes.error());
  const std::string_view text = AttributeText(*bytes);
  if (const auto number = ParseUnsigned(text)) {
    // A counter can really equal 2^32 - 1, and then one reading is lost.
    if (*number == UINT32_MAX || *number == UINT64_MAX) return Absent(Missing::kNotSupported);
    return unit.Convert(static_cast<double>(*number));
  }
  const auto negative = ParseInteger(text);
  if (!negative) return Absent(Missing::kError);
  return *negative == -1 ? Absent(Missing::kNotSupported)
                         : unit.Convert(static_cast<double>(*negative));
}

SystemResult<Fd> OpenNode(const std::string& path) { return OpenPath(path, O_RDONLY); }

SystemResult<> Ioctl(const Fd& node, unsigned long request, void* argument) {
  TRY(CallKernel([&] { return calls.ioctl(node.Get(), request, argument); }));
  return {};
}

SystemResult<Fd> OpenCounter(std::uint32_t pmu, std::uint64_t event, int cpu) {
  return Fd(TRY(CallKernel([&] { return calls.open_counter(pmu, event, cpu); })));
}

SystemResult<std::uint64_t> ReadCounter(const Fd& counter) {
  std::uint64_t count = 0;
  const int size = TRY(CallKernel([&] { return calls.read_counter(counter.Get(), &count); }));
  if (size != sizeof count) return std::unexpected(EIO);
  return count;
}

Missing MissingFor(int error) {
  switch (error) {
    case ENOENT:
    case EOPNOTSUPP:
    case ENODATA:
    case ENOTTY:
    case EINVAL:
      return Missing::kNotSupported;
    case EACCES:
      return Missing::kNotPermitted;
    default:
      return Missing::kError;
  }
}

}  // namespace gpuward::probe::drm
