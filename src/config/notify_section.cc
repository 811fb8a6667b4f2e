#include "config/notify_section.h"

#include <algorithm>

#include "base/text/strings.h"
#include "config/config_file.h"
#include "model/notification_target.h"

namespace gpuward::config {
namespace {

Result<> RejectIfFailed(const DocumentValue& value, const Result<>& checked) {
  if (checked) return {};
  return value.Reject(checked.error().message, checked.error().hint);
}

Result<NotifyTarget> ReadTarget(const DocumentValue& entry) {
  if (entry.kind != DocumentValue::Kind::kMap)
    return entry.Reject("each target needs the keys name and url_file");
  if (const DocumentValue* url = entry.Find("url")) {
    return url->Reject("the URL is a secret, so the config file may not hold it",
                       "put it in a file that others cannot read, and name that in url_file");
  }
  // Helm, like other readers of YAML 1.1, turns the key on into true.
  const std::string_view kinds_key = entry.Find("true") ? "true" : "on";
  TRY(entry.AllowOnly({"name", "url_file", "format", kinds_key}));
  const DocumentValue& name = *TRY(entry.Member("name"));
  const DocumentValue& file = *TRY(entry.Member("url_file"));
  NotifyTarget target{.name = Lower(TRY(name.Text())),
                      .url_file = TRY(file.Text()),
                      .on = DefaultNotificationKinds()};
  TRY(RejectIfFailed(name, CheckTargetName(target.name)));
  TRY(RejectIfFailed(file, CheckUrlFileName(target.url_file)));
  if (!target.url_file.starts_with('/')) return file.Reject("the path must be absolute");
  if (const DocumentValue* format = entry.Find("format"))
    target.format = TRY(ReadWord<NotificationFormat>(*format));
  if (const DocumentValue* kinds = entry.Find(kinds_key)) {
    target.on = TRY(ReadWords<NotificationKind>(*kinds));
    TRY(RejectIfFailed(*kinds, CheckNotificationKinds(target.on)));
  }
  return target;
}

}  // namespace

Result<std::vector<NotifyTarget>> ReadNotifyTargets(const DocumentValue& list) {
  if (list.Items().size() > kMaxNotificationTargets)
    return list.Reject(fmt::format("the list has over {} targets", kMaxNotificationTargets));
  std::vector<NotifyTarget> targets;
  for (const DocumentValue& entry : list.Items()) {
    NotifyTarget target = TRY(ReadTarget(entry));
    if (std::ranges::count(targets, target.name, &NotifyTarget::name) > 0)
      return entry.Reject("there is already a target named " + target.name);
    targets.push_back(std::move(target));
  }
  return targets;
}

}  // namespace gpuward::config
