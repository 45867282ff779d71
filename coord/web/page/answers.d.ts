// What the page reads of the API's answers. openapi.json describes them in full. Times are ISO 8601.

type Counts = Record<string, number>;

interface Session {
  user: string | null;
  operator: boolean;
  by: string | null;
  read_only: boolean;
}

interface People {
  users: string[];
  accounts: string[];
  denied_users?: string[];
}

interface Shard {
  partition: string;
  nodes: string;
  node_count: number;
  native: string | null;
  queue?: string;
  queues?: string[];
  share?: Record<string, number | string>;
  licenses?: Counts;
  trouble?: string;
  absent?: boolean;
  capacity?: string;
  capacity_problem?: string;
  ready_at?: string;
}

interface Slot {
  state: string;
  start: string | null;
  end: string | null;
  node_count: number;
  largest_job: number;
  shards: Shard[];
}

interface Occurrence extends Slot {
  number: number;
  why?: string;
}

interface Job {
  id: string;
  partition: string;
  user: string;
  state: string;
  nodes: string;
  end: string | null;
  outcome?: string;
  harmed?: boolean;
}

interface Impact {
  id: string | null;
  name: string;
  partition: string;
  nodes: string;
  outcome?: string;
}

interface Progress {
  done: number;
  out: number;
  failed: number;
  skipped: number;
  waiting: number;
  stopped: boolean;
  nodes: {partition: string; node: string; stage: string; why?: string}[];
}

interface Reservation extends Slot, People {
  id: string;
  name: string;
  kind: string;
  creator: string;
  managers?: string[];
  granted_by?: string;
  hidden?: boolean;
  urgent?: boolean;
  reason?: string;
  degraded_reason?: string;
  cost?: number;
  capacity_cost?: number;
  repeat?: string;
  tz?: string;
  rolling?: number;
  action?: string;
  when_idle?: boolean;
  until_released?: boolean;
  expected_end?: string;
  progress?: Progress;
  occurrences?: Occurrence[];
  missed?: Occurrence[];
  request?: {lapses_at: string; earliest: boolean; asks_for?: string; answered_by?: string; note?: string; rejected_because?: string};
  activity?: {nodes: number; busy_nodes: number; running_jobs: number; waiting_jobs: number; node_hours: number; used_node_hours: number; complete: boolean};
  empty?: boolean | null;
  other_jobs?: {count: number; node_count: number; last_end: string | null};
  commands?: Record<string, string>;
  affected_reservations?: Impact[];
  affected_jobs?: Job[];
  hidden_jobs?: number;
}

interface ReservationPage {
  reservations: Reservation[];
  next: string | null;
  complete: boolean;
}

interface TimelineWindow extends People {
  id: string;
  name: string;
  kind: string;
  state: string;
  occurrence?: number;
  start: string;
  end: string | null;
  node_counts: Counts;
  node_equivalents?: Counts;
}

type Use = 'free' | 'reserved' | 'maintenance' | 'foreign' | 'jobs' | 'restricted' | 'down';

interface Occupancy {
  partition: string;
  node_count: number | null;
  queues: string[];
  unknown: string | null;
  until: string | null;
  steps: ({start: string} & Record<Use, number>)[];
}

interface Opening {
  start: string;
  end: string;
  node_count: number;
  node_counts: Counts;
}

interface HistoryEntry {
  time: string;
  user: string | null;
  peer: string;
  action: string;
  detail: string;
}

interface Suggestion {
  start?: string;
  nodes?: number | string;
  request?: boolean;
}

interface Failure {
  code: string;
  message: string;
  field?: string;
  suggestions?: Suggestion[];
  jobs?: Job[];
  in_the_way?: Impact[];
}

interface Peer {
  name: string;
  up: boolean;
  scheduler?: string;
  scheduler_error?: string | null;
  store_error?: string | null;
  clock_error?: string | null;
  recovering?: boolean;
  mode?: string;
  node_count?: number;
  usable_count?: number;
}

interface Pool {
  partition: string;
  pool: string;
  node_count: number;
  warnings: string[];
  nodes: {node: string; ready: boolean; why: string | null; cloud: string | null; scheduler: string | null; note: string | null}[];
}

interface Findings {
  problems: {problem: string; cure: string}[];
  notes: {note: string}[];
}

interface UsageRow {
  period: string;
  node_hours: number;
  used_node_hours: number | null;
  used_complete: boolean;
}
