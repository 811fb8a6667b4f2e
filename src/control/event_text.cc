#include "control/event_text.h"

namespace gpuward {

std::string CurrentSubjectOf(const Event& event, const Node& node) {
  if (event.uuid.empty()) return "Node";
  const Gpu* gpu = FindGpu(node.gpus, event.uuid);
  return gpu ? DisplayName(*gpu) : event.uuid;
}

std::string AnonymousDetailOf(const Event& event) {
  if (event.kind != EventKind::kCleared) return {};
  const std::string& reason = event.detail;
  const bool is_by_repair = reason.starts_with("repair:") || reason.starts_with("a repair ");
  for (const std::string_view deed : {" has cleared it", " has reset it", " has accepted "}) {
    if (const std::size_t start = reason.rfind(deed); start != std::string::npos)
      return (is_by_repair ? "a repair" : "an operator") + reason.substr(start);
  }
  // The reasons in which nobody acts begin with one of these words.
  return reason.starts_with("the ") || reason.starts_with("it ") ? reason : "";
}

}  // namespace gpuward
