// Opens clients, and acquires and releases snapshots. Threads share a client's newest view without
// a lock, by split reference counting.
//
// `gpuward_client::newest` holds the view's address in its low bits, and the number of acquisitions
// in its high bits. A single atomic addition therefore both finds the view and keeps it alive. Each
// release is subtracted from the view's own `references`, which starts at 1 to stand for the
// client. The thread that replaces the view adds the acquisitions to `references` and subtracts
// that 1. The thread that brings `references` to 0 frees the view. Both counts are kept in the same
// high bits, so they overflow consistently. A fork during any of these steps leaks at most one
// view.

#include <cerrno>

#include "library/loader.h"
#include "library/off_switch.h"

using namespace gpuward::library;

struct gpuward_client {  // NOLINT(readability-identifier-naming)
  Arena arena;
  LoadOptions options;
  bool disabled = false;
  alignas(64) std::atomic<std::uint64_t> newest = 0;
};

namespace {

// By default the kernel maps nothing above 48 bits, and a view is aligned to a page.
constexpr int kPageBits = 12;
constexpr std::uint64_t kOneReference = std::uint64_t{1} << (48 - kPageBits);

constexpr gpuward_snapshot kDisabled = EmptySnapshot(GPUWARD_DISABLED);
constexpr gpuward_snapshot kNoMemory = EmptySnapshot(GPUWARD_ERROR);

constinit std::atomic<bool> disabled_by_caller = false;

const SnapshotView* ViewIn(std::uint64_t word) {
  // NOLINTNEXTLINE(performance-no-int-to-ptr)
  return reinterpret_cast<const SnapshotView*>(word % kOneReference << kPageBits);
}

void AddReferences(const SnapshotView* view, std::uint64_t change) {
  if (view && view->references.fetch_add(change, std::memory_order_acq_rel) + change == 0)
    view->Free();
}

void ReleaseReplacedView(std::uint64_t word) {
  AddReferences(ViewIn(word), word - word % kOneReference - 1);
}

const char* NonEmpty(const char* text) { return text && *text != '\0' ? text : nullptr; }

}  // namespace

gpuward_client* gpuward_open(const char* runtime_dir, unsigned flags) {
  LoadOptions options{
      NonEmpty(NonEmpty(runtime_dir) ? runtime_dir : std::getenv("GPUWARD_RUNTIME_DIR")),
      NonEmpty(std::getenv("XDG_RUNTIME_DIR")), NonEmpty(std::getenv("TMPDIR")),
      (flags & GPUWARD_WITH_PROCESSES) != 0,
      ProcessEnvironment::OfThisProcess(std::getenv("GPUWARD_SYSROOT"))};
  const auto for_each_string = [&](auto visit) {
    for (const char** text : {&options.runtime_dir, &options.session_dir, &options.temporary_dir,
                              &options.environment.sysroot})
      visit(*text);
    std::ranges::for_each(options.environment.variables, visit);
  };
  std::size_t size = sizeof(gpuward_client);
  for_each_string([&](const char* text) { size += Arena::SizeToCopy(text); });

  Arena arena(size, size);
  const std::span made = arena.Make<gpuward_client>(1);
  if (made.empty()) return nullptr;
  for_each_string([&](const char*& text) { text = arena.Copy(text); });
  made[0].arena = arena;
  made[0].options = options;
  made[0].disabled = IsDisabledByEnvironment();
  return made.data();
}

void gpuward_close(gpuward_client* client) {
  if (!client) return;
  ReleaseReplacedView(client->newest.load(std::memory_order_acquire));
  client->arena.Free();
}

const gpuward_snapshot* gpuward_acquire(gpuward_client* client) {
  if (disabled_by_caller.load(std::memory_order_relaxed)) return &kDisabled;
  if (!client) return &kNoMemory;
  if (client->disabled) return &kDisabled;
  const SnapshotView* held =
      ViewIn(client->newest.fetch_add(kOneReference, std::memory_order_acq_rel));
  if (held && held->IsCurrent()) return held;
  AddReferences(held, -kOneReference);

  // Several threads may load a view at once. If an older view is stored last, the next call finds
  // that it is out of date and loads again.
  const int callers_errno = errno;
  SnapshotView* fresh = LoadView(client->options);
  errno = callers_errno;
  if (!fresh) return &kNoMemory;
  fresh->references = 1;
  const std::uint64_t word = (reinterpret_cast<std::uintptr_t>(fresh) >> kPageBits) + kOneReference;
  ReleaseReplacedView(client->newest.exchange(word, std::memory_order_acq_rel));
  return fresh;
}

void gpuward_release(const gpuward_snapshot* snapshot) {
  if (snapshot != &kDisabled && snapshot != &kNoMemory)
    AddReferences(static_cast<const SnapshotView*>(snapshot), -kOneReference);
}

void gpuward_set_disabled(int disabled) { disabled_by_caller = disabled != 0; }
