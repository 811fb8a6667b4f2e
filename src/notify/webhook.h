// Posts a message to a target with libcurl. The calls block. Only the programs that link the target
// `webhook` can use this file.
#pragma once

#include "wire/notify/records.h"

namespace gpuward::notify {

/// Reads and checks the URL in a file. An error holds no part of the file's content.
Result<std::string> ReadUrlFile(const std::string& path);

/// Succeeds if the target answers with a status from 200 to 299. An error holds no part of the URL
/// and no part of the answer, which may repeat the URL.
Result<> PostToWebhook(const wire::DeliveryRequest& request);

/// Is the whole life of the child process that delivery_process.h describes.
Result<ExitStatus> RunDeliveryProcess();

}  // namespace gpuward::notify
