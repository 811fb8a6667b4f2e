/* libgpuward: GPU readings from the agent's snapshot, with no driver call and no subprocess.
 *
 * Every function may be called from any thread, and on either side of a fork. None starts a thread,
 * takes a lock, keeps a descriptor open or waits for the agent.
 *
 * The library owns the structs that it points to. Later releases add members at their ends, and
 * values to the enums: treat a status that you do not know as a failure. No string is ever null. */
#ifndef GPUWARD_GPUWARD_H
#define GPUWARD_GPUWARD_H

/* NOLINTBEGIN(modernize-*, readability-identifier-naming): this is C. */
#include <stddef.h>

#ifdef __cplusplus
extern "C" {
#endif
#pragma GCC visibility push(default)

typedef enum gpuward_status {
  GPUWARD_OK = 0,
  GPUWARD_NO_AGENT = 1,      /* None has run, or it was stopped. */
  GPUWARD_STALE = 2,         /* The agent, or this GPU's driver, has gone silent. */
  GPUWARD_DISABLED = 3,      /* By the off switch. For a reading: the agent does not collect it. */
  GPUWARD_STARTING = 4,      /* The agent may not have found every GPU yet. */
  GPUWARD_DAMAGED = 5,       /* The file is no snapshot. */
  GPUWARD_TOO_NEW = 6,       /* Its format version is one that this library must not guess at. */
  GPUWARD_NOT_PERMITTED = 7, /* The library may not read the file, or the agent the value. */
  GPUWARD_NOT_SUPPORTED = 8, /* The device has no such value. */
  GPUWARD_SUSPENDED = 9,     /* The GPU is asleep. */
  GPUWARD_ERROR = 10
} gpuward_status;

/* The usual metrics. gpuward_find_metric gives any other. A metric's number never changes. */
enum {
  GPUWARD_UTILIZATION_RATIO = 0,
  GPUWARD_MEMORY_USED_BYTES = 4,
  GPUWARD_MEMORY_FREE_BYTES = 6,
  GPUWARD_MEMORY_TOTAL_BYTES = 7,
  GPUWARD_TEMPERATURE_CELSIUS = 8,
  GPUWARD_POWER_WATTS = 12,
  GPUWARD_ENERGY_JOULES = 16
};

typedef struct gpuward_reading {
  gpuward_status status;
  double value;       /* NaN unless the status is GPUWARD_OK. */
  double age_seconds; /* Since the agent last read the device. NaN if it never has. */
} gpuward_reading;

typedef enum gpuward_visibility {
  GPUWARD_HIDDEN = 0,
  GPUWARD_VISIBLE = 1,
  GPUWARD_AMBIGUOUS = 2 /* A number in the environment may or may not mean this device. */
} gpuward_visibility;

enum { GPUWARD_COMPUTE = 1, GPUWARD_GRAPHICS = 2, GPUWARD_MPS = 4 };

typedef struct gpuward_process {
  unsigned pid;      /* In the agent's PID namespace. */
  unsigned contexts; /* GPUWARD_COMPUTE and so on. */
  const char* name;
  const struct gpuward_device* device; /* The GPU, or the partition that it runs on. */
  double memory_used_bytes;            /* NaN if it is not known, like the next. */
  double utilization_ratio;
} gpuward_process;

/* Memory in use at a moment between two of the agent's rounds, when it had just changed. */
typedef struct gpuward_glimpse {
  double at; /* Seconds on CLOCK_BOOTTIME. */
  double memory_used_bytes;
} gpuward_glimpse;

/* A GPU, or a partition of one. Words are those of `gpuward list --json`. */
typedef struct gpuward_device {
  const char* uuid;
  const char* profile; /* A partition's, such as "2g.20gb". */
  /* A partition repeats these of its GPU. */
  const char* vendor;
  const char* name;
  const char* pci_address;
  const char* pci_id;
  const char* health;
  const char* compute_mode;
  int index; /* -1 if the GPU has vanished. */
  int minor; /* -1 if it is not known. */

  int gpu_instance; /* -1 for a GPU, like the next. */
  int compute_instance;

  int reachable; /* Whether this process has been given it, whatever CUDA and the like are told. */
  gpuward_visibility visibility; /* A GPU's is that of its most visible partition. */
  int ordinal; /* The number that CUDA, HIP or Level Zero gives it here. -1 if that is not sure. */

  double read_at;                      /* Seconds on CLOCK_BOOTTIME. NaN if it was never read. */
  const struct gpuward_device* parent; /* A partition's GPU. Null for a GPU. */
  const struct gpuward_device* const* partitions;
  size_t partition_count;
  const gpuward_process* const* processes; /* A GPU's include those on its partitions. */
  size_t process_count;
  const gpuward_glimpse* const* glimpses; /* Since the round before, oldest first. */
  size_t glimpse_count;
} gpuward_device;

/* The node at one moment. It never changes, and lasts until it is released. */
typedef struct gpuward_snapshot {
  gpuward_status status; /* Only with OK, STALE and STARTING can the lists hold anything. */
  int has_processes;     /* 0 unless they were asked for, and this process may see them. */
  const char* node;
  const char* simulation; /* The scenario's name. Empty on real hardware. */
  const char* ambiguity;  /* The variable that makes devices GPUWARD_AMBIGUOUS, or empty. */
  /* Every GPU of the node. */
  const gpuward_device* const* gpus;
  size_t gpu_count;
  /* The partitions and undivided GPUs that are not hidden, by vendor and then by ordinal. */
  const gpuward_device* const* visible;
  size_t visible_count;
  const char* runtime_dir; /* Of the agent that wrote it. Empty if none was found. */
} gpuward_snapshot;

typedef struct gpuward_client gpuward_client;

enum { GPUWARD_WITH_PROCESSES = 1 };

/* Takes note of the environment, and touches no file. With a null `runtime_dir` it will look where
 * `gpuward` does. Null if memory has run out; the other functions accept that. */
gpuward_client* gpuward_open(const char* runtime_dir, unsigned flags);

/* No other call on the client may be under way. Its snapshots stay good until they are released. */
void gpuward_close(gpuward_client* client);

/* The newest snapshot, and never null. While the agent has written no newer one, this makes no
 * system call. Release each that you acquire. */
const gpuward_snapshot* gpuward_acquire(gpuward_client* client);
void gpuward_release(const gpuward_snapshot* snapshot);

/* A value that has grown too old since the snapshot was acquired is GPUWARD_STALE. */
gpuward_reading gpuward_read(const gpuward_device* device, int metric);

/* Whether the device's `processes` can be trusted: an empty list means a free device only with
 * GPUWARD_OK. GPUWARD_NOT_PERMITTED if it has, or seems to have, processes that the list lacks,
 * which is also so without GPUWARD_WITH_PROCESSES. GPUWARD_STALE or GPUWARD_ERROR if it is silent.
 */
gpuward_status gpuward_processes_status(const gpuward_device* device);

/* "driver_version", "library_version", or an attribute such as "serial". Empty if there is none. */
const char* gpuward_text(const gpuward_device* device, const char* key);

/* By a key such as "fan_speed_ratio". -1 if this release knows none such. */
int gpuward_find_metric(const char* key);

/* Empty for a number past the last metric. */
const char* gpuward_metric_key(int metric);

/* "ok", "no_agent", "stale" and so on. */
const char* gpuward_status_name(gpuward_status status);

/* The off switch, for every client of the process. It cannot undo GPUWARD_CLIENT_DISABLE. */
void gpuward_set_disabled(int disabled);

const char* gpuward_version(void);

#pragma GCC visibility pop
#ifdef __cplusplus
}
#endif
/* NOLINTEND(modernize-*, readability-identifier-naming) */

#endif
