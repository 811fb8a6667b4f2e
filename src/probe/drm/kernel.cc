#include "probe/drm/kernel.h"

#include <dlfcn.h>
#include <fcntl.h>
#include <linux/perf_event.h>
#include <sys/ioctl.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "base/sysfs.h"
#include "base/text.h"
#include "probe/driver.h"
#include "uapi/calls.h"

namespace gpuward::probe::drm {
namespace {

constexpr std::size_t kLargestFile = std::size_t{1} << 20;

int OpenPerfEvent(std::uint32_t pmu, std::uint64_t event, int cpu) {
  perf_event_attr wanted{};
  wanted.type = pmu;
  wanted.size = sizeof wanted;
  wanted.config = event;
  return static_cast<int>(syscall(SYS_perf_event_open, &wanted, -1, cpu, -1, PERF_FLAG_FD_CLOEXEC));
}

uapi::Calls calls{
    .open = [](const char* path, int flags) { return open(path, flags); },
    .ioctl = [](int fd, unsigned long request, void* data) { return ioctl(fd, request, data); },
    .open_counter = OpenPerfEvent,
    .read_counter = [](int fd, std::uint64_t* count) { return read(fd, count, sizeof *count); },
};

template <typename Call>
Outcome<int> Make(Call call) {
  const auto result = TEMP_FAILURE_RETRY(call());
  const int error = errno;
  NoteProgress();
  if (result < 0) return std::unexpected(error);
  return static_cast<int>(result);
}

Outcome<Fd> OpenPath(const std::string& path, int flags) {
  return Fd(TRY(Make([&] { return calls.open(path.c_str(), flags | O_CLOEXEC | O_NOCTTY); })));
}

}  // namespace

Result<> UseStandIn(const std::string& library) {
  void* handle = dlopen(library.c_str(), RTLD_NOW);
  const void* table = handle ? dlsym(handle, uapi::kCallsSymbol) : nullptr;
  if (!table) return Fail(dlerror());
  calls = *static_cast<const uapi::Calls*>(table);
  return {};
}

Outcome<std::string> ReadBytes(const std::string& path) {
  const Fd file = TRY(OpenPath(path, O_RDONLY));
  Result<std::string> bytes = ReadAll(file.Get(), kLargestFile, path);
  if (bytes) return *std::move(bytes);
  return std::unexpected(bytes.error().system_code == 0 ? EFBIG : bytes.error().system_code);
}

Outcome<std::string> ReadText(const std::string& path) {
  return std::string(AttributeText(TRY(ReadBytes(path))));
}

Reading ReadNumber(const std::string& path, Unit unit) {
  const Outcome<std::string> text = ReadText(path);
  if (!text) return Unread(text.error());
  if (const auto number = ParseUnsigned(*text)) {
    // A counter passes through 2^32 - 1 too, at the cost of one reading.
    if (*number == UINT32_MAX || *number == UINT64_MAX) return Absent(Missing::kNotSupported);
    return unit.Convert(static_cast<double>(*number));
  }
  const auto negative = ParseInteger(*text);
  if (!negative) return Absent(Missing::kError);
  return *negative == -1 ? Absent(Missing::kNotSupported)
                         : unit.Convert(static_cast<double>(*negative));
}

Outcome<Fd> OpenNode(const std::string& path) { return OpenPath(path, O_RDONLY); }

Outcome<> Ioctl(const Fd& node, unsigned long request, void* argument) {
  TRY(Make([&] { return calls.ioctl(node.Get(), request, argument); }));
  return {};
}

Outcome<Fd> OpenCounter(std::uint32_t pmu, std::uint64_t event, int cpu) {
  return Fd(TRY(Make([&] { return calls.open_counter(pmu, event, cpu); })));
}

Outcome<std::uint64_t> ReadCounter(const Fd& counter) {
  std::uint64_t count = 0;
  const int size = TRY(Make([&] { return calls.read_counter(counter.Get(), &count); }));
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
