// The fields of schema/*.json that the dashboard reads, and the types that its modules share.

type Child = Node | string | false | null | undefined | Child[];
type Attributes = Record<string, string | number | boolean | undefined | EventListener>;
type Query = Record<string, string | undefined>;

/** What a view is given. `signal` aborts when the user leaves it. */
interface Visit { id: string; query: Query; signal: AbortSignal }
type View = (visit: Visit) => Promise<Child>;

/** A string where JSON has no such number: "nan", "inf", "-inf" or a very large integer. */
type Figure = number | string;
interface Page<T> { items: T[]; next: string | null }
interface Env { host?: string; target?: string; [name: string]: string | undefined }

interface Spec {
  op: string; dtype: string; backend: string; seed: Figure; shapes?: Figure[][]; plan?: string;
  params?: Record<string, Figure | boolean>; labels?: Record<string, string>; reason?: string;
  output?: { dtype?: string }; inputs?: string | { upload?: boolean }[];
  definition?: { inputs: Declared[]; steps: string[]; outputs: Declared[] };
}
interface Declared { name: string; shape?: string }

interface Stats {
  elements: number; mismatches?: number; max_ulp?: Figure; max_abs_error?: Figure;
  max_rel_error?: Figure; limit_used?: Figure; mismatch_map?: number[];
  ulp_histogram?: { up_to: Figure; count: number }[];
  by_class?: Record<string, { elements: number; mismatches: number }>;
  pooled?: { rms: Figure; rms_limit: Figure; bias: Figure; bias_limit?: Figure };
  error_map?: { rows: MapSide; columns: MapSide; cells: number[][] };
  outside_support?: number; cdf?: Figure[][];
  ks?: Test; tails?: Test; independence?: Test; seeding?: Test;
  mean?: Figure; expected_mean?: Figure; variance?: Figure; expected_variance?: Figure;
}
interface MapSide { axis: string; step: number }
interface Test { p_value: Figure }

/** What a job and each of a plan's failures have in common. */
interface Finding {
  summary: string | null; spec: Spec; checks?: Record<string, string>; stats?: Stats;
  outputs?: {
    name: string; elements: number; mismatches: number; max_ulp: Figure; limit_used: Figure;
  }[];
  shown_output?: number;
  diagnosis?: { kind: string; detail: string }[];
  worst?: {
    index: Figure[]; inputs: Figure[]; expected: Figure; actual: Figure; ulp: Figure; wrong: boolean;
  }[];
}

interface Job extends Finding {
  id: string; state: string; verdict: string | null; counts_as?: string; progress?: number; waiting?: string;
  case: string; run?: string; limits?: Record<string, unknown>; passes_under?: string[];
  smallest?: { summary: string; spec: Spec }; untried?: string[]; suggested?: object;
  probes?: Record<string, number>; failures?: Finding[]; log?: string; env: Env; created_at: string;
  timing?: { kernel_ns?: Figure; device_ns?: Figure; total_ns: Figure; gb_per_s?: Figure };
}

interface Run {
  id: string; name: string; state: string; verdict: string | null; summary?: string; backend: string;
  seed: Figure; labels?: Record<string, string>; total: number; counts: Record<string, number>;
  run_key?: string; shard?: string; merged_run?: string; shard_count?: number;
  replaced?: boolean; missing_shards?: number[]; env: Env; created_at: string;
  shards?: { index: number; id: string; host: string; verdict: string | null }[];
}

interface Case {
  case: string; op: string; dtype: string; backend: string; target: string; status: string;
  name: string | null; host: string; since: { job: string; at: string }; since_build: string | null;
  last: Moment; failure: Moment | null; recent: string[]; waived: boolean; retired: boolean;
  follows: { hosts: string[]; labels: Record<string, string> } | null;
  hosts: {
    host: string; status: string; waived: boolean; waiver: string | null; job: string;
    first_bad: Moment; last_good: Moment | null;
  }[];
}
interface Edge { at: string; build: string | null }
interface Moment extends Edge { job: string; summary?: string | null }

interface Board { target: string; host: string }
interface Host {
  host: string; status: string; failing: number; last_report_at: string;
  last_verdict_at: string | null;
}
interface Target { target: string; status: string; hosts: Host[] }

interface Timed extends Edge { job: string; host: string; ns: number }
interface Slowdown {
  case: string; op: string; dtype: string; name: string | null; backend: string; target: string;
  cpu: string | null; usual_ns: number; slow_ns: number; first_slow: Timed; times: Timed[];
}

type Scope =
  Partial<Record<"case" | "op" | "dtype" | "backend" | "target" | "host" | "first_slow", string>>;
interface Ruling extends Scope {
  id: string; state: string; labels?: Record<string, string>; reason: string; link?: string;
  created_at: string;
}
interface Waiver extends Ruling { expires_at: string; cases: number }

interface Regression {
  backend: string; count: number; first_bad: Edge; last_good: Edge; targets: string[]; cases: Case[];
}
interface MatrixRow {
  case: string; op: string; dtype: string; backend: string; name: string | null;
  cells: (string | null)[];
}
interface Morning {
  counts: Record<"passing" | "failing" | "regressed" | "flaky" | "waived", number>;
  regressions: Regression[]; other_failures: Case[]; flaky: Case[]; silent: Target[];
  matrix: { case_count: number; board_count: number; boards: Board[]; cases: MatrixRow[] };
  incomplete_runs: {
    id: string; name: string; backend: string; target: string; summary: string | null;
    created_at: string;
  }[];
  expiring_waivers: Waiver[]; slowdowns: { count: number; items: Slowdown[] };
}

interface Side {
  verdict: string | null; limit_used: number | null; kernel_ns: number | null; build: string | null;
  device_ns: number | null; median_ns: number | null;
}
interface Change {
  op: string; dtype: string; job: string | null; baseline_job: string | null;
  before: Side | null; after: Side | null; name: string | null; waived: boolean; hosts: string[];
}
type ChangeKind = "regressed" | "fixed" | "new" | "missing" | "drifted" | "slower";
type Changes = Record<ChangeKind, Change[]> & { baseline: string | null };

interface FailureGroup {
  op: string; verdict: string; diagnosis: string | null; count: number; dtypes: string[];
  job: string; summary: string | null;
}
interface Day { day: string; pass: number; fail: number }

interface Op {
  name: string; family: string; kind: string; meaning: string; inputs: number; dtypes: string[];
  params: Record<string, { default: Figure | boolean; meaning?: string }>;
}
