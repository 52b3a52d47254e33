-- Times are milliseconds since the epoch. A `seq` counts arrivals.
-- An outcome is 0 queued, 1 running, 2 awaiting_upload, 3 cancelled, 4 pass, 5 fail, 6 skip, 7 error.

-- What ran where. It is part of two wider series: its `place` has an empty op and dtype, and its
-- `kernel` has a NULL host.
CREATE TABLE series (
    id INTEGER PRIMARY KEY,
    op TEXT, dtype TEXT, backend TEXT, host TEXT, target TEXT,
    place INTEGER, kernel INTEGER,
    UNIQUE (op, dtype, backend, host, target)
) STRICT;
CREATE INDEX series_by_host ON series (host, target, backend, dtype, op);

CREATE TABLE labels (id INTEGER PRIMARY KEY, key TEXT, value TEXT, UNIQUE (key, value)) STRICT;

-- Set 0 is the empty one, and has no row.
CREATE TABLE label_sets (id INTEGER PRIMARY KEY, fingerprint TEXT UNIQUE) STRICT;
CREATE TABLE label_members (
    labels INTEGER, key TEXT, value TEXT, label INTEGER,
    PRIMARY KEY (labels, key)
) STRICT, WITHOUT ROWID;
CREATE INDEX label_members_by_label ON label_members (label);

CREATE TABLE runs (
    seq INTEGER PRIMARY KEY AUTOINCREMENT,
    id TEXT UNIQUE,
    created_ms INTEGER,
    -- The API's states, or two that it never shows: `arriving` while an import brings its jobs, and
    -- `superseded` for a shard that was run again.
    state TEXT,
    verdict TEXT,
    name TEXT, backend TEXT, host TEXT, target TEXT,
    labels INTEGER,
    run_key TEXT,
    shard_index INTEGER, shard_count INTEGER, -- a merged run has only the count
    merged_id TEXT,                           -- the run that a shard joins
    cut_short INTEGER,                        -- a shard that was cancelled
    listed INTEGER
) STRICT;
CREATE INDEX runs_listed ON runs (seq) WHERE listed;
CREATE INDEX runs_by_name ON runs (name, backend, target) WHERE listed;
CREATE INDEX runs_by_state ON runs (state) WHERE listed;
CREATE INDEX runs_by_verdict ON runs (verdict) WHERE listed;
CREATE INDEX runs_by_merged ON runs (merged_id, host) WHERE merged_id IS NOT NULL;
CREATE INDEX runs_by_age ON runs (created_ms) WHERE merged_id IS NULL;

CREATE TABLE run_documents (seq INTEGER PRIMARY KEY, document TEXT) STRICT;
CREATE TABLE run_requests (seq INTEGER PRIMARY KEY, request TEXT) STRICT;

-- Narrow, so that scans are quick. A `seq` is never used twice, as summaries refer to it.
CREATE TABLE jobs (
    seq INTEGER PRIMARY KEY AUTOINCREMENT,
    id TEXT UNIQUE,
    run INTEGER, position INTEGER,
    created_ms INTEGER,
    outcome INTEGER,
    case_hash TEXT,
    series INTEGER,
    labels INTEGER,
    diagnosis TEXT,
    excused INTEGER, surprising INTEGER,
    limit_used REAL,
    kernel_ns INTEGER
) STRICT;
CREATE INDEX jobs_by_series ON jobs (series, outcome) WHERE outcome >= 3;
CREATE INDEX jobs_by_outcome ON jobs (outcome) WHERE outcome != 4;
CREATE INDEX jobs_by_case ON jobs (case_hash, outcome);
CREATE INDEX jobs_by_run ON jobs (run) WHERE run IS NOT NULL;
CREATE INDEX jobs_by_age ON jobs (created_ms) WHERE run IS NULL;

CREATE TABLE job_documents (seq INTEGER PRIMARY KEY, document TEXT) STRICT;

CREATE TABLE idempotency_keys (key TEXT PRIMARY KEY, fingerprint TEXT, owner TEXT) STRICT;
CREATE INDEX idempotency_keys_by_owner ON idempotency_keys (owner);

-- The tables from here on are summaries, which outlive their jobs.

-- The arrivals among which each hour's jobs lie. Imports make the ranges overlap.
CREATE TABLE hours (hour INTEGER PRIMARY KEY, first_seq INTEGER, last_seq INTEGER) STRICT;

-- Final jobs of all time, under each of their labels and under label 0.
CREATE TABLE totals (
    label INTEGER, outcome INTEGER, series INTEGER,
    jobs INTEGER, first_seq INTEGER, last_seq INTEGER,
    PRIMARY KEY (label, outcome, series)
) STRICT, WITHOUT ROWID;

-- Jobs with a verdict by UTC day, under their series and under its place.
CREATE TABLE days (
    series INTEGER, day INTEGER, labels INTEGER, outcome INTEGER,
    jobs INTEGER,
    PRIMARY KEY (series, day, labels, outcome)
) STRICT, WITHOUT ROWID;

-- Jobs with a verdict up to the end of each day, so that any period is the difference of two rows.
CREATE TABLE running_totals (
    kernel INTEGER, outcome INTEGER, day INTEGER,
    jobs INTEGER,
    PRIMARY KEY (kernel, outcome, day)
) STRICT, WITHOUT ROWID;

-- The series, labels and time are those of the case's last job.
CREATE TABLE cases (
    seq INTEGER PRIMARY KEY,
    case_hash TEXT, backend TEXT, target TEXT,
    status INTEGER, -- 0 passing, 1 failing, 2 flaky, 3 intermittent
    series INTEGER, labels INTEGER, created_ms INTEGER, last_id TEXT,
    since_id TEXT, since_ms INTEGER, -- the first job of the present streak
    recent BLOB,                     -- see daemon/store/observations.h
    UNIQUE (case_hash, backend, target)
) STRICT;
CREATE INDEX cases_by_status ON cases (status, series);

CREATE TABLE targets (target TEXT PRIMARY KEY, reported_ms INTEGER) STRICT, WITHOUT ROWID;

-- `expired_ms`: retention has deleted jobs up to this time, so importing one would count it again.
-- `superseded_OUTCOME`: jobs taken out of the counts, which a metric that only rises must add back.
CREATE TABLE marks (name TEXT PRIMARY KEY, value INTEGER) STRICT, WITHOUT ROWID;
INSERT INTO marks VALUES ('expired_ms', -1);
