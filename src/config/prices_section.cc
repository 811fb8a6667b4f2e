#include "config/prices_section.h"

#include <algorithm>

#include "base/text/strings.h"

namespace gpuward::config {
namespace {

constexpr double kMaxPrice = 1e9;
constexpr std::size_t kMaxCurrencyBytes = 16;

Result<double> ReadPrice(const DocumentValue& value) {
  const std::string text = TRY(value.Text());
  const std::optional<double> price = ParseNumber(text);
  if (price && *price >= 0 && *price <= kMaxPrice) return *price;
  return value.Reject(Quoted(text) + " is not a price",
                      "write a plain number with a decimal point, like 2.50");
}

Result<std::vector<GpuHourPrice>> ReadGpuHourPrices(const DocumentValue& value) {
  if (value.kind != DocumentValue::Kind::kMap)
    return std::vector{GpuHourPrice{"", TRY(ReadPrice(value))}};
  std::vector<GpuHourPrice> prices;
  for (const DocumentValue& entry : value.children) {
    std::string model = Lower(Trim(entry.key));
    if (model.empty() || model.contains('*')) {
      return entry.Reject("the key must be a part of a model's name, or \"default\"",
                          "write it like H100, without a *");
    }
    if (model == "default") model.clear();
    if (std::ranges::count(prices, model, &GpuHourPrice::model) > 0)
      return entry.Reject("this model already has a price");
    prices.push_back({std::move(model), TRY(ReadPrice(entry))});
  }
  return prices;
}

}  // namespace

Result<Prices> ReadPrices(const DocumentValue& section) {
  TRY(section.AllowOnly({"currency", "gpu_hour", "kilowatt_hour"}));
  Prices prices;
  if (const DocumentValue* currency = section.Find("currency")) {
    prices.currency = TRY(currency->Text());
    if (prices.currency.size() > kMaxCurrencyBytes)
      return currency->Reject("the name is too long", "write it like EUR");
  }
  if (const DocumentValue* price = section.Find("gpu_hour"))
    prices.gpu_hour = TRY(ReadGpuHourPrices(*price));
  if (const DocumentValue* price = section.Find("kilowatt_hour"))
    prices.kilowatt_hour = TRY(ReadPrice(*price));
  return prices;
}

}  // namespace gpuward::config
