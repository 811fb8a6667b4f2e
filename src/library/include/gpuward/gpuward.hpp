// Wraps gpuward.h in RAII types and ranges, for C++11 and later. The guarantees of gpuward.h about
// threads and forks apply here too.
#ifndef GPUWARD_GPUWARD_HPP
#define GPUWARD_GPUWARD_HPP

#include <memory>

#include "gpuward.h"

namespace gpuward {

/// A read-only range over a list of a snapshot. It is valid for as long as the snapshot is.
template <typename Item>
class List {
 public:
  List(const Item* const* items, size_t size) : items_(items), size_(size) {}

  const Item* const* begin() const { return items_; }
  const Item* const* end() const { return items_ + size_; }
  size_t size() const { return size_; }
  bool empty() const { return size_ == 0; }
  const Item* operator[](size_t position) const { return items_[position]; }

 private:
  const Item* const* items_;
  size_t size_;
};

inline List<gpuward_device> PartitionsOf(const gpuward_device* device) {
  return {device->partitions, device->partition_count};
}

inline List<gpuward_process> ProcessesOn(const gpuward_device* device) {
  return {device->processes, device->process_count};
}

/// Acquires a snapshot, and releases it on destruction. The snapshot owns its devices, so keep the
/// `Snapshot` in a variable while you use them.
class Snapshot {
 public:
  explicit Snapshot(gpuward_client* client) : snapshot_(gpuward_acquire(client), gpuward_release) {}

  const gpuward_snapshot* operator->() const { return snapshot_.get(); }
  List<gpuward_device> Gpus() const& { return {snapshot_->gpus, snapshot_->gpu_count}; }
  List<gpuward_device> Visible() const& { return {snapshot_->visible, snapshot_->visible_count}; }
  void Gpus() const&& = delete;
  void Visible() const&& = delete;

 private:
  std::unique_ptr<const gpuward_snapshot, void (*)(const gpuward_snapshot*)> snapshot_;
};

/// Owns a `gpuward_client`. The constructor's arguments are those of `gpuward_open`.
class Client {
 public:
  explicit Client(const char* runtime_dir = nullptr, unsigned flags = 0)
      : client_(gpuward_open(runtime_dir, flags), gpuward_close) {}

  Snapshot Acquire() const { return Snapshot(client_.get()); }

 private:
  std::unique_ptr<gpuward_client, void (*)(gpuward_client*)> client_;
};

}  // namespace gpuward

#endif
