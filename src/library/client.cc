// Opening, acquiring and releasing. The client's newest view is shared without a lock.
//
// One word holds the view's address in its low bits, and in its high bits how often it has been
// acquired, so that a single addition both finds the view and pins it. Releases are subtracted from
// the view's own count. Whoever replaces the view adds the word's count to that, and takes away the
// 1 that stood for its being the newest. Whoever then brings it to 0 frees it. Both counts wrap off
// the top together. A fork in the middle of any of this can leak one view, and no more.

#include <cerrno>

#include "library/loader.h"
#include "library/off_switch.h"

using namespace gpuward::library;

struct gpuward_client {  // NOLINT(readability-identifier-naming)
  Arena arena;
  Search search;
  bool disabled = false;
  alignas(64) std::atomic<std::uint64_t> newest = 0;
};

namespace {

// Unless asked to, the kernel maps nothing above 48 bits, and a view starts a page.
constexpr int kPageBits = 12;
constexpr std::uint64_t kOneHolder = std::uint64_t{1} << (48 - kPageBits);

constexpr gpuward_snapshot kDisabled = EmptySnapshot(GPUWARD_DISABLED);
constexpr gpuward_snapshot kNoMemory = EmptySnapshot(GPUWARD_ERROR);

constinit std::atomic<bool> switched_off = false;

const View* ViewIn(std::uint64_t word) {
  // NOLINTNEXTLINE(performance-no-int-to-ptr)
  return reinterpret_cast<const View*>(word % kOneHolder << kPageBits);
}

void Count(const View* view, std::uint64_t change) {
  if (view && view->references.fetch_add(change, std::memory_order_acq_rel) + change == 0)
    view->Free();
}

void Retire(std::uint64_t word) { Count(ViewIn(word), word - word % kOneHolder - 1); }

const char* NonEmpty(const char* text) { return text && *text != '\0' ? text : nullptr; }

}  // namespace

gpuward_client* gpuward_open(const char* runtime_dir, unsigned flags) {
  Search search{NonEmpty(NonEmpty(runtime_dir) ? runtime_dir : std::getenv("GPUWARD_RUNTIME_DIR")),
                NonEmpty(std::getenv("XDG_RUNTIME_DIR")), NonEmpty(std::getenv("TMPDIR")),
                (flags & GPUWARD_WITH_PROCESSES) != 0,
                Surroundings::OfThisProcess(std::getenv("GPUWARD_SYSROOT"))};
  const auto each_text = [&](auto visit) {
    for (const char** text : {&search.runtime_dir, &search.session_dir, &search.temporary_dir,
                              &search.surroundings.sysroot})
      visit(*text);
    std::ranges::for_each(search.surroundings.variables, visit);
  };
  std::size_t size = sizeof(gpuward_client);
  each_text([&](const char* text) { size += Arena::RoomFor(text); });

  Arena arena(size, size);
  const std::span made = arena.Make<gpuward_client>(1);
  if (made.empty()) return nullptr;
  each_text([&](const char*& text) { text = arena.Copy(text); });
  made[0].arena = arena;
  made[0].search = search;
  made[0].disabled = IsDisabledByEnvironment();
  return made.data();
}

void gpuward_close(gpuward_client* client) {
  if (!client) return;
  Retire(client->newest.load(std::memory_order_acquire));
  client->arena.Free();
}

const gpuward_snapshot* gpuward_acquire(gpuward_client* client) {
  if (switched_off.load(std::memory_order_relaxed)) return &kDisabled;
  if (!client) return &kNoMemory;
  if (client->disabled) return &kDisabled;
  const View* held = ViewIn(client->newest.fetch_add(kOneHolder, std::memory_order_acq_rel));
  if (held && held->IsCurrent()) return held;
  Count(held, -kOneHolder);

  // Threads may race to here. If the older view wins, the next call finds it out of date.
  const int callers_errno = errno;
  View* fresh = Load(client->search);
  errno = callers_errno;
  if (!fresh) return &kNoMemory;
  fresh->references = 1;
  const std::uint64_t word = (reinterpret_cast<std::uintptr_t>(fresh) >> kPageBits) + kOneHolder;
  Retire(client->newest.exchange(word, std::memory_order_acq_rel));
  return fresh;
}

void gpuward_release(const gpuward_snapshot* snapshot) {
  if (snapshot != &kDisabled && snapshot != &kNoMemory)
    Count(static_cast<const View*>(snapshot), -kOneHolder);
}

void gpuward_set_disabled(int disabled) { switched_off = disabled != 0; }
