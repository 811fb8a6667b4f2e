#include "agent/metrics/page.h"

#include <algorithm>

#include "agent/metrics/dcgm_dialect.h"
#include "agent/metrics/owners.h"
#include "agent/metrics/xpum_dialect.h"
#include "base/text/strings.h"
#include "base/time/clock.h"
#include "net/http/gzip.h"

namespace gpuward::agent {
namespace {

/// Of the entries that can take OpenMetrics 1.0.0, which is 0.0.1 under a new number.
double WeightOfOpenMetrics(std::string_view accept) {
  double weight = 0;
  for (const std::string_view entry : Split(accept, ',')) {
    if (!entry.contains("version=") || entry.contains("1.0.0") || entry.contains("0.0.1"))
      weight = std::max(weight, net::WeightOf(entry, "application/openmetrics-text").value_or(0));
  }
  return weight;
}

Format PreferredFormat(std::string_view accept) {
  const double open_metrics = WeightOfOpenMetrics(accept);
  const bool preferred =
      open_metrics > 0 && open_metrics >= net::WeightOf(accept, "text/plain").value_or(0);
  return preferred ? Format::kOpenMetrics : Format::kText;
}

// Prometheus 3 asks for a way of escaping names, and must be told the one used. OpenMetrics itself
// allows no such parameter, so others get none.
std::string_view ContentTypeOf(Format format, std::string_view accept) {
  if (format == Format::kText) return "text/plain; version=0.0.4; charset=utf-8";
  return accept.contains("escaping=")
             ? "application/openmetrics-text; version=1.0.0; charset=utf-8; escaping=underscores"
             : "application/openmetrics-text; version=1.0.0; charset=utf-8";
}

}  // namespace

net::Response MetricsPage::Answer(const net::Request& request, std::span<const DcgmCounter> dcgm,
                                  bool xpum) {
  const Format format = PreferredFormat(request.accept);
  const bool gzip = net::TakesGzip(request.accept_encoding);

  Rendering& rendering = by_format_[static_cast<std::size_t>(format)];
  if (!rendering.plain) {
    Exposition out(format);
    WriteNative(out, *node_, vitals_, SinceBoot());
    WriteOwners(out, *node_);
    WriteDcgm(out, *node_, dcgm);
    if (xpum) WriteXpum(out, *node_);
    rendering.plain = std::make_shared<std::string>(std::move(out).Finish());
  }
  if (gzip && !rendering.gzipped) {
    rendering.gzipped = std::make_shared<std::string>(net::Gzip(*rendering.plain));
  }
  return {.content_type = ContentTypeOf(format, request.accept),
          .headers = gzip ? "Vary: Accept, Accept-Encoding\r\nContent-Encoding: gzip\r\n"
                          : "Vary: Accept, Accept-Encoding\r\n",
          .body = gzip ? rendering.gzipped : rendering.plain};
}

}  // namespace gpuward::agent
