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

-- The passes and failures that count, from which a row of `cases` is worked out. Their order is
-- that of (ran_ms, job_id). Of those whose jobs have expired, the latest few stay.
CREATE TABLE observations (
    case_seq INTEGER, failed INTEGER, ran_ms INTEGER, job_id TEXT,
    created_ms INTEGER, -- the job's own word, which `ran_ms` follows unless it was far ahead
    seed INTEGER, build INTEGER,
    series INTEGER, labels INTEGER,
    PRIMARY KEY (case_seq, failed, ran_ms, job_id)
) STRICT, WITHOUT ROWID;
DROP INDEX jobs_by_case;

INSERT INTO observations
SELECT c.seq, outcome = 5, iif(j.created_ms > (unixepoch() + 86400) * 1000,
        unixepoch() * 1000, j.created_ms),
    j.id, j.created_ms, coalesce(seed_number(document ->> '$.spec.seed'), 0),
    coalesce(build_number(document ->> '$.env.backend_hash'), 0), j.series, j.labels
FROM jobs j NOT INDEXED CROSS JOIN job_documents USING (seq) CROSS JOIN series s ON s.id = j.series
    CROSS JOIN cases c ON (c.case_hash, c.backend, c.target) = (j.case_hash, s.backend, s.target)
WHERE outcome IN (4, 5);

-- Of expired jobs, `recent` has 24 bytes each: the seq, the seed, the build and whether it failed.
-- Only the last and the first of the streak have a known time, so the rest go before all others.
WITH RECURSIVE slots(i) AS (SELECT 0 UNION ALL SELECT i + 1 FROM slots WHERE i < 15),
items AS (
    SELECT *, substr(recent, 24 * i + 1, 24) item, 24 * (i + 1) = length(recent) is_last
    FROM cases CROSS JOIN slots WHERE 24 * i < length(recent))
INSERT OR IGNORE INTO observations
SELECT seq, little_endian(substr(item, 21, 4)), iif(is_last, created_ms, i - 16),
    iif(is_last, last_id, since_id), iif(is_last, created_ms, since_ms),
    little_endian(substr(item, 9, 8)), little_endian(substr(item, 17, 4)), series, labels
FROM items
WHERE NOT EXISTS (SELECT 1 FROM jobs WHERE jobs.seq = little_endian(substr(item, 1, 8)));

-- A streak that began before `recent` did, with a job that has expired.
INSERT INTO observations
SELECT seq, little_endian(substr(recent, -4)), -17, since_id, since_ms, 0, 0, series, labels
FROM cases WHERE NOT EXISTS (SELECT 1 FROM jobs WHERE id = since_id)
    AND NOT EXISTS (SELECT 1 FROM observations WHERE case_seq = seq AND job_id = since_id);

-- The daemon works such cases out anew before it commits a migration.
UPDATE cases SET recent = NULL;
