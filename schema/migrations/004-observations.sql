-- A shard's attempt that was replaced keeps its state and its jobs, and only stops counting.
ALTER TABLE runs ADD COLUMN replaced INTEGER NOT NULL DEFAULT 0;
-- For a run with a key but no shard: its host, as only that host's later runs are retries.
ALTER TABLE runs ADD COLUMN retry_host TEXT;

UPDATE runs SET retry_host = host WHERE shard_index = 0 AND shard_count = 1;
UPDATE runs SET replaced = 1, state = CASE
    WHEN seq NOT IN (SELECT seq FROM run_documents) THEN 'arriving'
    WHEN cut_short THEN 'cancelled' ELSE 'done' END
WHERE state = 'superseded';
UPDATE run_documents SET document = json_set(document, '$.replaced', json('true'))
WHERE seq IN (SELECT seq FROM runs WHERE replaced);
UPDATE marks SET name = replace(name, 'superseded_', 'replaced_');

DROP INDEX runs_by_name;
CREATE INDEX runs_by_name ON runs (name, backend, target, created_ms, id) WHERE listed;

-- A build is named by a job's label `commit` or, without one, by its backend_hash. Builds are in the
-- order in which they first ran.
CREATE TABLE builds (
    id INTEGER PRIMARY KEY,
    backend TEXT, name TEXT, first_ms INTEGER,
    UNIQUE (backend, name)
) STRICT;
CREATE INDEX builds_by_age ON builds (backend, first_ms);

-- The passes and failures that count, from which `standings` and `cases` are worked out. Their order
-- is that of (ran_ms, job_id). Of those whose jobs have expired, the few that are needed stay.
CREATE TABLE observations (
    case_seq INTEGER, failed INTEGER, ran_ms INTEGER, job_id TEXT,
    created_ms INTEGER, -- the job's own word, which `ran_ms` follows unless it was far ahead
    seed INTEGER,
    code INTEGER, build INTEGER, -- a number for the backend_hash, and a row of `builds`; or 0
    series INTEGER, place INTEGER, labels INTEGER,
    run INTEGER, -- or 0
    excused INTEGER,
    PRIMARY KEY (case_seq, failed, ran_ms, job_id)
) STRICT, WITHOUT ROWID;
DROP INDEX jobs_by_case;

CREATE TEMP TABLE judged AS
SELECT j.*, backend, target, place,
    iif(created_ms > (unixepoch() + 86400) * 1000, unixepoch() * 1000, created_ms) ran_ms,
    coalesce(seed_number(document ->> '$.spec.seed'), 0) seed,
    coalesce(code_number(document ->> '$.env.backend_hash'), 0) code,
    coalesce((SELECT value FROM label_members WHERE labels = j.labels AND key = 'commit'
        AND value != ''), nullif(document ->> '$.env.backend_hash', '')) build,
    coalesce(CAST(document ->> '$.timing.device_ns' AS INTEGER), 0) device_ns,
    coalesce(CAST(document ->> '$.env.cpu' AS TEXT), '') cpu
FROM jobs j NOT INDEXED CROSS JOIN job_documents USING (seq) CROSS JOIN series s ON s.id = j.series
WHERE outcome IN (4, 5);

INSERT INTO builds
SELECT NULL, backend, build, min(ran_ms) FROM judged WHERE build NOT NULL GROUP BY backend, build;

INSERT INTO observations
SELECT c.seq, outcome = 5, ran_ms, j.id, j.created_ms, seed, code,
    coalesce((SELECT id FROM builds WHERE (backend, name) = (j.backend, j.build)), 0),
    j.series, place, j.labels, coalesce(run, 0), excused
FROM judged j CROSS JOIN cases c USING (case_hash, backend, target);

ALTER TABLE jobs ADD COLUMN device_ns INTEGER;
ALTER TABLE jobs ADD COLUMN median_ns INTEGER;
UPDATE jobs SET device_ns = j.device_ns FROM judged j WHERE j.seq = jobs.seq AND j.device_ns > 0;

-- A case's series of times on one class of host and one kv_clock, and its slowdown if it has one.
CREATE TABLE paces (
    id INTEGER PRIMARY KEY,
    case_seq INTEGER, cpu TEXT, clock INTEGER,
    series INTEGER,                     -- that of any of its jobs, for the op and dtype
    open_ms INTEGER NOT NULL DEFAULT 0, -- earlier jobs have expired, so their times are settled
    slow_ns INTEGER NOT NULL DEFAULT 0, -- 0 unless a slowdown is listed, which the rest describe
    usual_ns INTEGER, since_ms INTEGER, since_id TEXT, since_build INTEGER,
    UNIQUE (case_seq, cpu, clock)
) STRICT;
CREATE INDEX paces_slow ON paces (id) WHERE slow_ns;

-- The times of the passes that count, in the order of their observations.
CREATE TABLE times (
    pace INTEGER, ran_ms INTEGER, job_id TEXT,
    ns INTEGER, build INTEGER, place INTEGER,
    -- What the series had come to: a kv_pace and, while it is slow, the first slow time. The daemon
    -- works them out before it commits a migration.
    usual_ns INTEGER, slow_ns INTEGER, weight INTEGER, age INTEGER, since_ms INTEGER, since_id TEXT,
    PRIMARY KEY (pace, ran_ms, job_id)
) STRICT, WITHOUT ROWID;

CREATE TEMP VIEW timed AS
SELECT c.seq case_seq, cpu, device_ns > 0 clock, j.series, ran_ms, j.id job_id,
    iif(device_ns > 0, device_ns, kernel_ns) ns, place,
    coalesce((SELECT id FROM builds WHERE (backend, name) = (j.backend, j.build)), 0) build
FROM judged j CROSS JOIN cases c USING (case_hash, backend, target) WHERE outcome = 4 AND ns > 0;
INSERT OR IGNORE INTO paces (case_seq, cpu, clock, series)
SELECT case_seq, cpu, clock, series FROM timed;
INSERT INTO times (pace, ran_ms, job_id, ns, build, place)
SELECT id, ran_ms, job_id, ns, build, place FROM timed JOIN paces USING (case_seq, cpu, clock)
ORDER BY 1, 2, 3;
DROP VIEW timed;
DROP TABLE judged;

-- Of expired jobs, `recent` has 24 bytes each: the seq, the seed, the code and whether it failed.
-- Only the last and the first of the streak have a known time, so the rest go before all others.
WITH RECURSIVE slots(i) AS (SELECT 0 UNION ALL SELECT i + 1 FROM slots WHERE i < 15),
items AS (
    SELECT *, substr(recent, 24 * i + 1, 24) item, 24 * (i + 1) = length(recent) is_last
    FROM cases CROSS JOIN slots WHERE 24 * i < length(recent))
INSERT OR IGNORE INTO observations
SELECT seq, little_endian(substr(item, 21, 4)), iif(is_last, created_ms, i - 16),
    iif(is_last, last_id, since_id), iif(is_last, created_ms, since_ms),
    little_endian(substr(item, 9, 8)), little_endian(substr(item, 17, 4)), 0,
    series, place, labels, 0, 0
FROM items CROSS JOIN series s ON s.id = series
WHERE NOT EXISTS (SELECT 1 FROM jobs WHERE jobs.seq = little_endian(substr(item, 1, 8)));

-- A streak that began before `recent` did, with a job that has expired.
INSERT INTO observations
SELECT seq, little_endian(substr(recent, -4)), -17, since_id, since_ms, 0, 0, 0,
    series, place, labels, 0, 0
FROM cases CROSS JOIN series s ON s.id = series
WHERE NOT EXISTS (SELECT 1 FROM jobs WHERE id = since_id)
    AND NOT EXISTS (SELECT 1 FROM observations WHERE case_seq = seq AND job_id = since_id);

CREATE INDEX observations_by_place ON observations (case_seq, place, ran_ms, job_id);

-- How a case stands on a host that has failed it lately; see daemon/store/cases/standings.h.
CREATE TABLE standings (
    case_seq INTEGER, place INTEGER,
    status INTEGER, -- as a case's; 0 if the host's failures no longer count
    streak INTEGER, own_fault INTEGER,
    in_one_run INTEGER, in_one_build INTEGER, across_builds INTEGER, one_off INTEGER,
    failed_ms INTEGER, failed_id TEXT, series INTEGER, labels INTEGER, excused INTEGER,
    since_ms INTEGER, since_id TEXT, since_build INTEGER,
    good_ms INTEGER, good_id TEXT, good_build INTEGER, -- the id is NULL without an earlier pass
    waiver INTEGER, waived_until_ms INTEGER,           -- the longest that covers the failure
    PRIMARY KEY (case_seq, place)
) STRICT, WITHOUT ROWID;
CREATE INDEX standings_open ON standings (place, status, waived_until_ms) WHERE status;
CREATE INDEX standings_by_waiver ON standings (waiver, status) WHERE waiver NOT NULL;

-- `recent` now has a byte for each verdict, oldest first, which is 1 for a failure.
ALTER TABLE cases ADD COLUMN last_build INTEGER;
ALTER TABLE cases ADD COLUMN since_build INTEGER;
ALTER TABLE cases ADD COLUMN ran_ms INTEGER; -- the last job's
ALTER TABLE cases ADD COLUMN follows TEXT;   -- JSON
-- Unless it passes: the place of the standing that speaks for it, and until when all are waived.
ALTER TABLE cases ADD COLUMN speaker INTEGER;
ALTER TABLE cases ADD COLUMN waived_until_ms INTEGER NOT NULL DEFAULT 0;
ALTER TABLE cases ADD COLUMN retired INTEGER NOT NULL DEFAULT 0;
DROP INDEX cases_by_status;
CREATE INDEX cases_by_status ON cases (status, series, retired, waived_until_ms);

-- The daemon works such cases out anew before it commits a migration.
UPDATE cases SET recent = NULL;

-- What people have decided: waivers, retirements and acceptances. A scope's NULL column matches
-- anything. One that was withdrawn keeps its row, so that an older export can't bring it back.
CREATE TABLE rulings (
    seq INTEGER PRIMARY KEY,
    id TEXT UNIQUE,
    kind INTEGER, -- 0 a waiver, 1 a retirement, 2 an acceptance
    case_hash TEXT, op TEXT, dtype TEXT, backend TEXT, target TEXT, host TEXT,
    labels TEXT, -- a JSON object
    reason TEXT, link TEXT,
    created_ms INTEGER, updated_ms INTEGER, expires_ms INTEGER, withdrawn INTEGER,
    first_slow TEXT -- a build, in an acceptance's scope
) STRICT;
CREATE INDEX rulings_by_case ON rulings (kind, case_hash, host) WHERE NOT withdrawn;

-- A retirement covers what ran before it.
CREATE VIEW retired_hosts AS
SELECT host, target, created_ms until_ms FROM rulings
WHERE kind = 1 AND case_hash IS NULL AND NOT withdrawn;

-- When each host last ended a job with any verdict, and with a pass or a failure.
CREATE TABLE hosts (
    target TEXT, host TEXT, reported_ms INTEGER, judged_ms INTEGER,
    PRIMARY KEY (target, host)
) STRICT, WITHOUT ROWID;
INSERT INTO hosts
SELECT target, host, min(max(created_ms), unixepoch() * 1000 + 999),
    min(coalesce(max(created_ms) FILTER (WHERE judged), 0), unixepoch() * 1000 + 999)
FROM (SELECT series, max(created_ms) created_ms, outcome < 6 judged FROM jobs WHERE outcome >= 4
        GROUP BY series, judged
    UNION ALL SELECT series, created_ms, 1 FROM cases)
    JOIN series ON id = series
GROUP BY target, host;

-- A target's last report may have expired, and with it which of its hosts made it.
INSERT INTO hosts
SELECT target, (SELECT host FROM places p WHERE p.target = t.target ORDER BY id DESC), reported_ms, 0
FROM targets t
WHERE target NOT IN (SELECT target FROM hosts) AND target IN (SELECT target FROM places);
UPDATE hosts SET reported_ms = t.reported_ms FROM targets t
WHERE t.target = hosts.target AND t.reported_ms > hosts.reported_ms
    AND hosts.reported_ms = (SELECT max(reported_ms) FROM hosts other WHERE other.target = t.target);
DROP TABLE targets;
