// Reads the config file's `prices` section.
#pragma once

#include "base/formats/document_value.h"
#include "usage/prices.h"

namespace gpuward::config {

Result<Prices> ReadPrices(const DocumentValue& section);

}  // namespace gpuward::config
