// /metrics for one round.
#pragma once

#include <array>
#include <memory>
#include <vector>

#include "agent/metrics/native.h"
#include "model/catalogue/dcgm.h"
#include "net/http/message.h"

namespace gpuward::agent {

/// Each form is rendered when it is first asked for, and from then on served as bytes.
class MetricsPage {
 public:
  MetricsPage(std::shared_ptr<const Node> node, Vitals vitals)
      : node_(std::move(node)), vitals_(vitals) {}

  net::Response Answer(const net::Request& request, std::span<const DcgmCounter> dcgm,
                       bool xpum = false);

 private:
  struct Rendering {
    std::shared_ptr<const std::string> plain;
    std::shared_ptr<const std::string> gzipped;
  };

  std::shared_ptr<const Node> node_;
  Vitals vitals_;
  std::array<Rendering, 2> by_format_;
};

}  // namespace gpuward::agent
