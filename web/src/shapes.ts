// The documents of docs/api.md, as far as the pages use them.

export type Health = "ok" | "warning" | "failed" | "unresponsive" | "lost";

export interface Heading {
  node: string;
  simulated: boolean;
  time: string;
}

export interface Readings {
  metrics: Partial<Record<string, number>>;
  missing: Partial<Record<string, string>>;
}

export interface Reason {
  severity: Health;
  message: string;
  action: string;
  since: string;
}

export interface Owner {
  kind: string;
  id: string;
  namespace?: string | null;
  name?: string | null;
}

export interface Process {
  pid: number;
  name: string | null;
  user: string | null;
  uid: number | null;
  partition_uuid: string | null;
  memory_used_bytes: number | null;
  utilization_ratio: number | null;
  owners: Owner[];
}

export interface Identity {
  index: number | null;
  uuid: string;
  name: string | null;
}

export interface PartIdentity {
  uuid: string;
  profile: string | null;
  gpu_instance: number | null;
}

export interface Gpu extends Identity, Readings {
  pci_address: string | null;
  health: Health;
  allocation: string;
  suspended: boolean;
  age_seconds: number | null;
  reasons: Reason[];
  notices: Reason[];
  claims: { owner: Owner }[];
  partitions: (PartIdentity & Readings)[];
  tiles: (Readings & { tile: number })[];
  processes: Process[];
}

export interface Gpus extends Heading {
  processes_shown: "all" | "own" | "none";
  drivers: { vendor: string; state: string; version: string; message: string }[];
  gpus: Gpu[];
}

export interface Peer {
  uuid: string;
  pcie: string;
  links: number;
  through_switch: boolean;
}

export interface Topology {
  gpus: (Identity & { numa_node: number | null; cpus: string | null; peers: Peer[] })[];
}

export interface GpuEvent {
  time: string;
  kind: string;
  severity: Health;
  index: number | null;
  uuid: string;
  message: string;
  action: string | null;
  process: Process | null;
}

export interface Statistic {
  min: number;
  mean: number;
  max: number;
}

export interface Account {
  scope: "device" | "process";
  coverage_ratio: number;
  energy_joules: number | null;
  energy_divided_by: string[];
  idle_ratio: number | null;
  throttled_seconds: { any: number | null };
  metrics: Partial<Record<string, Statistic>>;
}

export interface Summary {
  start: string;
  end: string;
  seconds: number;
  gpu_hours: number;
  energy_joules: number | null;
  gpus: (Identity & Account & { partitions: (PartIdentity & Account)[] })[];
  fault_count: number;
  faults: GpuEvent[];
}

export interface Job extends Summary {
  id: string;
  kind: string;
  run: number;
  name: string | null;
  user: string | null;
  uid: number;
  state: string;
}

export interface Run extends Summary {
  command: string[];
  exit_status: number | null;
  signal: number | null;
  note: string | null;
}

export interface Point {
  start: string;
  end: string;
  metrics: Partial<Record<string, Statistic>>;
}

export interface History extends Heading {
  start: string;
  end: string;
  resolution: string;
  gpus: (Identity & { points: Point[]; partitions: (PartIdentity & { points: Point[] })[] })[];
}

export interface Catalogue {
  metrics: { key: string; meaning: string; caveat: string }[];
}

/** Each list has an item for each of the node's GPUs. */
export interface MapNode {
  node: string;
  state: "up" | "down" | "drained" | "unknown";
  simulated: boolean;
  model: string | null;
  reason: string | null;
  missing_gpus: number;
  index: (number | null)[];
  health: (Health | null)[];
  trouble: (string | null)[];
  allocation: (string | null)[];
  utilization_ratio: (number | null)[];
  memory_used_ratio: (number | null)[];
}

export interface Receipt {
  node: string | null;
  time: string;
  who: string;
  gpu: string | null;
  orders: { action: string; value: string | null }[];
  dry_run: boolean;
  outcome: string;
  message: string | null;
}
