// Stores a filter's pins as JSON, so that an index means the same card after a restart. A pin
// (`IndexPin`) ties a GPU index to one card.
#pragma once

#include <optional>
#include <string>

#include "base/error.h"
#include "base/system/worker.h"
#include "config/device_filter.h"

namespace gpuward::config {

/// Reads the pins, of which there are none if the file is missing. A damaged file is an error,
/// because resolving the indices again could move them to other cards.
Result<IndexPins> ReadPins(const std::string& path);

/// Removes the file if there are no pins.
Result<> WritePins(const std::string& path, const IndexPins& pins);

/// A `DeviceFilter` whose pins are kept in a file. Use it from one thread. It writes the file in
/// the background.
class StoredFilter {
 public:
  /// The pins in the file always apply, but the file is written only if `store` is true.
  StoredFilter(std::string path, bool store) : path_(std::move(path)), store_(store) {}
  ~StoredFilter() { disk_.Drain(std::chrono::seconds(2)); }

  /// Reads the file if these rules are the first to need it. This has to succeed before `Set` is
  /// called with the same rules.
  Result<> Prepare(const FilterRules& rules);
  void Set(const FilterRules& rules);

  /// Calls `DeviceFilter::Resolve`, and stores the pins if they have changed.
  void Resolve(std::span<const Gpu> present);
  const DeviceFilter& Current() const { return filter_; }

 private:
  std::string path_;
  bool store_;
  DeviceFilter filter_{{}, {}};
  std::optional<IndexPins> stored_;
  std::optional<IndexPins> just_read_;
  Worker disk_;
};

}  // namespace gpuward::config
