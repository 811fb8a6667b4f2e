/* libgpuward reads GPU data from the snapshot that gpuward's agent publishes. It calls no GPU
 * driver and starts no subprocess.
 *
 *   gpuward_client* client = gpuward_open(NULL, 0);
 *   const gpuward_snapshot* snapshot = gpuward_acquire(client);
 *   for (size_t i = 0; i < snapshot->visible_count; ++i) {
 *     gpuward_reading used = gpuward_read(snapshot->visible[i], GPUWARD_MEMORY_USED_BYTES);
 *     if (used.status == GPUWARD_OK) printf("%.0f bytes\n", used.value);
 *   }
 *   gpuward_release(snapshot);
 *   gpuward_close(client);
 *
 * Every function may be called from any thread, and in both the parent and the child after a fork.
 * No function starts a thread, takes a lock, keeps a descriptor open or waits for the agent.
 *
 * The library owns every struct and string that it returns a pointer to, and no string is ever
 * null. Later releases may add members at the ends of those structs, and values to the enums, so
 * treat a status that you do not know as a failure. */
#ifndef GPUWARD_GPUWARD_H
#define GPUWARD_GPUWARD_H

/* NOLINTBEGIN(modernize-*, readability-identifier-naming): this is C. */
#include <stddef.h>

#ifdef __cplusplus
extern "C" {
#endif
#pragma GCC visibility push(default)

/* The state of a snapshot, or the reason why a reading has no value. */
typedef enum gpuward_status {
  GPUWARD_OK = 0,
  GPUWARD_NO_AGENT = 1,      /* No agent has run, or the agent was stopped. */
  GPUWARD_STALE = 2,         /* The agent, or this GPU's driver, has stopped responding. */
  GPUWARD_DISABLED = 3,      /* The library is disabled, or the metric is not collected. */
  GPUWARD_STARTING = 4,      /* The agent may not have found every GPU yet. */
  GPUWARD_DAMAGED = 5,       /* The file is not a valid snapshot. */
  GPUWARD_TOO_NEW = 6,       /* The snapshot's format is newer than this library. */
  GPUWARD_NOT_PERMITTED = 7, /* Permission to read the file, or the value, was denied. */
  GPUWARD_NOT_SUPPORTED = 8, /* The device does not report this metric. */
  GPUWARD_SUSPENDED = 9,     /* The GPU is suspended to save power. */
  GPUWARD_ERROR = 10         /* Any other failure. */
} gpuward_status;

/* The numbers of common metrics, for gpuward_read. Use gpuward_find_metric to get the number of
 * any other metric. A metric's number never changes. */
enum {
  GPUWARD_UTILIZATION_RATIO = 0,
  GPUWARD_MEMORY_USED_BYTES = 4,
  GPUWARD_MEMORY_FREE_BYTES = 6,
  GPUWARD_MEMORY_TOTAL_BYTES = 7,
  GPUWARD_TEMPERATURE_CELSIUS = 8,
  GPUWARD_POWER_WATTS = 12,
  GPUWARD_ENERGY_JOULES = 16
};

/* The value of one metric of one device. */
typedef struct gpuward_reading {
  gpuward_status status;
  double value;       /* NaN unless the status is GPUWARD_OK. */
  double age_seconds; /* The time since the agent read the device, or NaN if it never has. */
} gpuward_reading;

/* Whether CUDA, HIP or Level Zero can use a device in the calling process. */
typedef enum gpuward_visibility {
  GPUWARD_HIDDEN = 0,
  GPUWARD_VISIBLE = 1,
  GPUWARD_AMBIGUOUS = 2 /* A number in an environment variable may or may not mean this device. */
} gpuward_visibility;

/* The bits of gpuward_process.contexts, which say how a process uses a GPU. */
enum { GPUWARD_COMPUTE = 1, GPUWARD_GRAPHICS = 2, GPUWARD_MPS = 4 };

/* A process that uses a device. */
typedef struct gpuward_process {
  unsigned pid;      /* The PID in the agent's PID namespace. */
  unsigned contexts; /* A mask of GPUWARD_COMPUTE, GPUWARD_GRAPHICS and GPUWARD_MPS. */
  const char* name;
  const struct gpuward_device* device; /* The GPU or partition that the process runs on. */
  double memory_used_bytes;            /* NaN if it is not known. */
  double utilization_ratio;            /* From 0 to 1, or NaN if it is not known. */
} gpuward_process;

/* A sample of a device's used memory. The agent reads all GPUs in rounds, and takes such a sample
 * when it sees the used memory change between two rounds. */
typedef struct gpuward_glimpse {
  double at; /* Seconds on CLOCK_BOOTTIME. */
  double memory_used_bytes;
} gpuward_glimpse;

/* A GPU, or a partition of a GPU, such as a MIG instance. The strings have the same values as in
 * `gpuward list --json`. */
typedef struct gpuward_device {
  const char* uuid;
  const char* profile; /* A partition's profile, such as "2g.20gb". Empty for a GPU. */
  /* For a partition, the members from `vendor` to `minor` describe its GPU. */
  const char* vendor;
  const char* name;
  const char* pci_address;
  const char* pci_id;
  const char* health;
  const char* compute_mode;
  int index; /* The index in `gpuward list`, or -1 if the GPU has vanished. */
  int minor; /* The device file's minor number, or -1 if it is not known. */

  int gpu_instance;     /* A partition's GPU instance ID, or -1 for a GPU. */
  int compute_instance; /* A partition's compute instance ID, or -1 for a GPU. */

  /* Nonzero if the host, container or job lets this process access the device. Variables such as
   * CUDA_VISIBLE_DEVICES do not affect this member. */
  int reachable;
  /* A partitioned GPU has the visibility of its most visible partition. */
  gpuward_visibility visibility;
  /* The device's number in CUDA, HIP or Level Zero in this process, or -1 if it is uncertain. */
  int ordinal;

  /* When the agent last read the device, in seconds on CLOCK_BOOTTIME, or NaN if it never has. */
  double read_at;
  const struct gpuward_device* parent; /* A partition's GPU. Null for a GPU. */
  const struct gpuward_device* const* partitions;
  size_t partition_count;
  /* A GPU's list includes the processes on its partitions. See gpuward_processes_status. */
  const gpuward_process* const* processes;
  size_t process_count;
  /* The memory samples since the previous round, oldest first. */
  const gpuward_glimpse* const* glimpses;
  size_t glimpse_count;
} gpuward_device;

/* The state of the node at one moment. A snapshot never changes. The snapshot and everything that
 * it points to stay valid until it is released. */
typedef struct gpuward_snapshot {
  /* The lists are empty unless the status is GPUWARD_OK, GPUWARD_STALE or GPUWARD_STARTING. */
  gpuward_status status;
  /* Nonzero if the client has GPUWARD_WITH_PROCESSES, and the caller may see all processes. */
  int has_processes;
  const char* node;       /* The node's name. */
  const char* simulation; /* The simulated scenario's name. Empty on real hardware. */
  const char* ambiguity;  /* The variable that makes some devices GPUWARD_AMBIGUOUS, or empty. */
  /* Every GPU of the node. */
  const gpuward_device* const* gpus;
  size_t gpu_count;
  /* The partitions and unpartitioned GPUs that are not hidden, sorted by vendor and ordinal. */
  const gpuward_device* const* visible;
  size_t visible_count;
  const char* runtime_dir; /* The agent's runtime directory. Empty if no agent is running. */
} gpuward_snapshot;

/* A client finds the agent's files and caches the newest snapshot. Threads may share a client. */
typedef struct gpuward_client gpuward_client;

/* A flag for gpuward_open: also list each device's processes. */
enum { GPUWARD_WITH_PROCESSES = 1 };

/* Creates a client. It copies the environment variables that it needs, and opens no file yet. If
 * `runtime_dir` is null, the client looks for the agent where the `gpuward` command does. Returns
 * null if memory has run out; the other functions accept a null client. */
gpuward_client* gpuward_open(const char* runtime_dir, unsigned flags);

/* Destroys a client. No other call on the client may be in progress. Snapshots that were acquired
 * from the client stay valid until they are released. */
void gpuward_close(gpuward_client* client);

/* Returns the newest snapshot, and never null. Check the snapshot's `status`. The call makes no
 * system call while the cached snapshot is current. Pass each result to gpuward_release once. */
const gpuward_snapshot* gpuward_acquire(gpuward_client* client);
void gpuward_release(const gpuward_snapshot* snapshot);

/* Returns a metric's value from the device's snapshot. If the value has become too old since the
 * snapshot was acquired, the status is GPUWARD_STALE. */
gpuward_reading gpuward_read(const gpuward_device* device, int metric);

/* Returns whether the device's `processes` list is complete. An empty list means that the device
 * is free only if the result is GPUWARD_OK. The result is GPUWARD_NOT_PERMITTED if the device has,
 * or seems to have, processes that are not listed, as happens without GPUWARD_WITH_PROCESSES. It is
 * GPUWARD_STALE or GPUWARD_ERROR if the device does not respond. */
gpuward_status gpuward_processes_status(const gpuward_device* device);

/* Returns a text property of the device, or an empty string if there is none. The key is
 * "driver_version", "library_version", or the name of an attribute such as "serial". */
const char* gpuward_text(const gpuward_device* device, const char* key);

/* Returns the number of the metric with a key such as "fan_speed_ratio", or -1 if this release
 * does not know the key. `gpuward explain` lists the keys. */
int gpuward_find_metric(const char* key);

/* Returns the key of a metric, or an empty string if no metric has that number. */
const char* gpuward_metric_key(int metric);

/* Returns the name of a status, such as "ok", "no_agent" or "stale". */
const char* gpuward_status_name(gpuward_status status);

/* Disables or enables every client of this process. A disabled client returns empty snapshots
 * with the status GPUWARD_DISABLED. This function cannot override GPUWARD_CLIENT_DISABLE. */
void gpuward_set_disabled(int disabled);

/* Returns the version of gpuward that this library belongs to. */
const char* gpuward_version(void);

#pragma GCC visibility pop
#ifdef __cplusplus
}
#endif
/* NOLINTEND(modernize-*, readability-identifier-naming) */

#endif
