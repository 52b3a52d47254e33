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
  output?: { dtype?: string };
}

interface Stats {
  elements: number; mismatches?: number; max_ulp?: Figure; max_abs_error?: Figure;
  max_rel_error?: Figure; limit_used?: Figure; mismatch_map?: number[];
  ulp_histogram?: { up_to: Figure; count: number }[];
  by_class?: Record<string, { elements: number; mismatches: number }>;
  outside_support?: number; cdf?: Figure[][];
  ks?: Test; tails?: Test; independence?: Test; seeding?: Test;
  mean?: Figure; expected_mean?: Figure; variance?: Figure; expected_variance?: Figure;
}
interface Test { p_value: Figure }

/** What a job and each of a plan's failures have in common. */
interface Finding {
  summary: string | null; spec: Spec; checks?: Record<string, string>; stats?: Stats;
  diagnosis?: { kind: string; detail: string }[];
  worst?: {
    index: Figure[]; inputs: Figure[]; expected: Figure; actual: Figure; ulp: Figure; wrong: boolean;
  }[];
}

interface Job extends Finding {
  id: string; state: string; verdict: string | null; counts_as?: string; progress?: number; waiting?: string;
  case: string; run?: string; limits?: Record<string, unknown>; passes_under?: string[];
  probes?: Record<string, number>; failures?: Finding[]; log?: string; env: Env; created_at: string;
  timing?: { kernel_ns?: Figure; device_ns?: Figure; total_ns: Figure; gb_per_s?: Figure };
}

interface Run {
  id: string; name: string; state: string; verdict: string | null; summary?: string; backend: string;
  seed: Figure; labels: Record<string, string>; total: number; counts: Record<string, number>;
  run_key?: string; shard?: string; merged_run?: string; shard_count?: number;
  replaced?: boolean; missing_shards?: number[]; env: Env; created_at: string;
  shards?: { index: number; id: string; host: string; verdict: string | null }[];
}

interface Case {
  case: string; op: string; dtype: string; backend: string; target: string; status: string;
  since: { job: string; at: string }; last: { job: string; at: string; summary: string | null };
  recent: string[];
}

interface Side { verdict: string | null; limit_used: number | null; kernel_ns: number | null }
interface Change {
  op: string; dtype: string; job: string | null; baseline_job: string | null;
  before: Side | null; after: Side | null;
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
