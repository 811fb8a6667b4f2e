#include "agent/metrics/page.h"

#include "agent/metrics/dcgm_dialect.h"
#include "agent/metrics/owners.h"
#include "agent/metrics/xpum_dialect.h"
#include "base/time.h"
#include "net/gzip.h"

namespace gpuward::agent {
namespace {

Format PreferredFormat(std::string_view accept) {
  const double open_metrics = net::WeightOf(accept, "application/openmetrics-text").value_or(0);
  const bool preferred =
      open_metrics > 0 && open_metrics >= net::WeightOf(accept, "text/plain").value_or(0);
  return preferred ? Format::kOpenMetrics : Format::kText;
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
  return {.content_type = format == Format::kText
                              ? "text/plain; version=0.0.4; charset=utf-8"
                              : "application/openmetrics-text; version=1.0.0; charset=utf-8",
          .headers = gzip ? "Vary: Accept, Accept-Encoding\r\nContent-Encoding: gzip\r\n"
                          : "Vary: Accept, Accept-Encoding\r\n",
          .body = gzip ? rendering.gzipped : rendering.plain};
}

}  // namespace gpuward::agent
