// Answers kubelet's device plugin calls, other than ListAndWatch, from an offer. These are pure
// functions.
#pragma once

#include <string>
#include <string_view>

#include "base/error.h"
#include "kube/offer/offer.h"

namespace gpuward::kube {

inline constexpr std::string_view kAllocate = "/v1beta1.DevicePlugin/Allocate";
inline constexpr std::string_view kPreStartContainer = "/v1beta1.DevicePlugin/PreStartContainer";
inline constexpr std::string_view kListAndWatch = "/v1beta1.DevicePlugin/ListAndWatch";

/// Returns an empty resource if the offer has no resource of that name.
const OfferedResource& ResourceIn(const Offer& offer, std::string_view name);

Result<std::string> AnswerKubelet(const Offer& offer, std::string_view name,
                                  std::string_view method, std::string_view request);

}  // namespace gpuward::kube
