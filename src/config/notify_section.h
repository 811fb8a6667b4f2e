// Reads the config file's `notify` section.
#pragma once

#include "base/formats/document_value.h"
#include "config/config.h"

namespace gpuward::config {

/// It does not open the files that hold the URLs, which most users of the config may not read.
Result<std::vector<NotifyTarget>> ReadNotifyTargets(const DocumentValue& list);

}  // namespace gpuward::config
