#include "kube/apiserver/json.h"

namespace gpuward::kube {

Result<DocumentValue> ParseJson(std::string_view text) {
  Result<DocumentValue> document = gpuward::ParseJson(text, "the document", "managedFields");
  if (!document) document.error().exit_status = ExitStatus::kFailed;
  return document;
}

}  // namespace gpuward::kube
