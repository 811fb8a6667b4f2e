// The loader rejects a driver that lacks any of these functions, but their tables may stay empty.

#define EMPTY(table) \
  extern "C" [[gnu::visibility("default")]] int table##ProcAddrTable(int, void*) { return 0; }

// clang-format off
EMPTY(zeGetDeviceExp) EMPTY(zeGetContext) EMPTY(zeGetCommandQueue) EMPTY(zeGetCommandList)
EMPTY(zeGetImage) EMPTY(zeGetImageExp) EMPTY(zeGetFence) EMPTY(zeGetEventPool) EMPTY(zeGetEvent)
EMPTY(zeGetEventExp) EMPTY(zeGetModule) EMPTY(zeGetModuleBuildLog) EMPTY(zeGetKernel)
EMPTY(zeGetKernelExp) EMPTY(zeGetSampler) EMPTY(zeGetPhysicalMem) EMPTY(zeGetMem)
EMPTY(zeGetVirtualMem) EMPTY(zeGetFabricVertexExp) EMPTY(zeGetFabricEdgeExp) EMPTY(zesGetScheduler)
EMPTY(zesGetPerformanceFactor) EMPTY(zesGetPower) EMPTY(zesGetFrequency) EMPTY(zesGetEngine)
EMPTY(zesGetStandby) EMPTY(zesGetPsu) EMPTY(zesGetFan) EMPTY(zesGetLed) EMPTY(zesGetDiagnostics)
EMPTY(zesGetOverclock) EMPTY(zetGetDevice) EMPTY(zetGetContext) EMPTY(zetGetCommandList)
EMPTY(zetGetModule) EMPTY(zetGetKernel) EMPTY(zetGetMetricGroup) EMPTY(zetGetMetricGroupExp)
EMPTY(zetGetMetric) EMPTY(zetGetMetricStreamer) EMPTY(zetGetMetricQueryPool)
EMPTY(zetGetMetricQuery) EMPTY(zetGetTracerExp) EMPTY(zetGetDebug)
    // clang-format on
