// A filter's pins on disk, as JSON.
#pragma once

#include <optional>
#include <string>

#include "base/error.h"
#include "base/system/worker.h"
#include "config/device_filter.h"

namespace gpuward::config {

/// No pins if there is no file. A damaged one is an error: resolving the indices anew could move
/// them to other cards.
Result<Pins> ReadPins(const std::string& path);

/// With no pins, removes the file.
Result<> WritePins(const std::string& path, const Pins& pins);

/// A filter whose pins outlast the program.
class StoredFilter {
 public:
  /// The file is obeyed in any case, and written only with `store`.
  StoredFilter(std::string path, bool store) : path_(std::move(path)), store_(store) {}
  ~StoredFilter() { disk_.Drain(std::chrono::seconds(2)); }

  /// Reads the file if these rules are the first to need it. It has to succeed before `Set`.
  Result<> Prepare(const FilterRules& rules);
  void Set(const FilterRules& rules);

  void Resolve(std::span<const Gpu> present);
  const DeviceFilter& Current() const { return filter_; }

 private:
  std::string path_;
  bool store_;
  DeviceFilter filter_{{}, {}};
  std::optional<Pins> stored_;
  std::optional<Pins> just_read_;
  Worker disk_;
};

}  // namespace gpuward::config
