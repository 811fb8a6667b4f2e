#include "api/enrolment.h"

#include "base/system/file.h"
#include "wire/fleet/messages.h"

namespace gpuward::api {

Result<Enrolment> ReadEnrolment(const std::string& path) {
  auto enrolment = wire::FromBytes<Enrolment>(TRY(ReadFile(path, std::size_t{1} << 20)));
  if (!enrolment || enrolment->key.empty())
    return Fail(path + " is damaged", "run `gpuward join` again");
  if (enrolment->version != Enrolment().version)
    return Fail(fmt::format("{} has format version {}, which is from a later release", path,
                            enrolment->version));
  return *std::move(enrolment);
}

Result<> WriteEnrolment(const std::string& path, const Enrolment& enrolment) {
  TRY(MakeDirectories(DirectoryOf(path), 0755));
  return ReplaceFile(path, wire::ToBytes(enrolment), 0600);
}

}  // namespace gpuward::api
