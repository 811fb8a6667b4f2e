// Orders as people write them, in a flag, a request or the config file.
#pragma once

#include <vector>

#include "model/control.h"

namespace gpuward::config {

/// The order in its one spelling, if any GPU could take it.
Checked<Order> CheckOrder(const Order& written);

/// Each checked, in the order in which they are carried out. Only settings and the clearing of ECC
/// counts go together.
Checked<std::vector<Order>> CheckOrders(const std::vector<Order>& written);

}  // namespace gpuward::config
