#include "kube/apiserver/json.h"

namespace gpuward::kube {

Result<Yaml> ParseJson(std::string_view text) {
  Result<Yaml> document = gpuward::ParseJson(text, "the document", "managedFields");
  if (!document) document.error().exit_status = ExitStatus::kFailed;
  return document;
}

}  // namespace gpuward::kube
