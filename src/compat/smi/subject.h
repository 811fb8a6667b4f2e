// What a field describes, and how its value is read from a snapshot. These functions keep no state.
#pragma once

#include <cmath>
#include <cstdint>
#include <ctime>
#include <string>
#include <vector>

#include "compat/smi/driver_release.h"
#include "model/nvidia_details.h"

namespace gpuward::compat::smi {

// These words stand in for a value. Only the first means that the GPU does not have the value.
inline constexpr std::string_view kNotAvailable = "N/A";
inline constexpr std::string_view kDeprecated = "Requested functionality has been deprecated";
inline constexpr std::string_view kUnknownError = "Unknown Error";
inline constexpr std::string_view kNotRead = "Not Read";  ///< gpuward does not read the value.

/// A number, a text, or the words that say why there is neither.
struct FieldValue {
  double number = NAN;
  std::string text = {};
  std::string_view absent = {};
};

inline FieldValue NoValue(std::string_view why) { return {.absent = why}; }

/// What the GPUs of one report or query have in common.
struct NodeContext {
  explicit NodeContext(const DeviceListing& of);

  /// Returns the version under this key, such as "cuda_version", as the report shows it.
  std::string Version(const char* key) const;

  const DeviceListing& listing;
  DriverRelease release;
  timespec now{};
};

/// A GPU, or an item in one of a GPU's lists. It points into a snapshot, which must outlive it.
struct Subject {
  Subject(const NodeContext& context, const ListingEntry& entry);

  const NodeContext* node;
  const gpuward_device* device;  ///< The GPU, or the MIG instance that is the item.
  int index;                     ///< The GPU's index, or the instance's position on its GPU.
  /// The CUDA compute capability times ten, which tells the GPU's generation. It is 0 for another
  /// vendor's GPU. An NVIDIA GPU whose capability is not known counts as the newest.
  int capability;

  const gpuward_process* process = nullptr;
  unsigned memory_clock = 0;  ///< In MHz, like `core_clock`.
  unsigned core_clock = 0;
  RetiredPage page = {};
  /// Set if the subject stands for the items of a list that cannot be shown.
  std::string_view absent = {};
};

/// One of a GPU's lists.
struct SubjectList {
  std::vector<Subject> items = {};
  std::string_view absent = {};  ///< Why items may be missing. Empty if the list is complete.
};

/// Returns the words for a status, which are empty for GPUWARD_OK.
std::string_view ReasonFor(const gpuward_device& device, gpuward_status status);

FieldValue Read(const Subject& subject, Metric metric);
FieldValue Read(const Subject& subject, Property property);
/// Returns a text that describes the GPU. If the text is empty, the result says why.
FieldValue TextOrReason(const Subject& subject, const char* text);

}  // namespace gpuward::compat::smi
