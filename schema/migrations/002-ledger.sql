-- Counts and lists now come from the ledger, which daemon/store/ledger/tree.h describes. It takes
-- the place of four tables of summaries and two indexes.

CREATE TABLE kernels (id INTEGER PRIMARY KEY, op TEXT, dtype TEXT, UNIQUE (op, dtype)) STRICT;
CREATE TABLE places (
    id INTEGER PRIMARY KEY,
    backend TEXT, host TEXT, target TEXT,
    UNIQUE (host, target, backend)
) STRICT;
CREATE TABLE label_keys (id INTEGER PRIMARY KEY, key TEXT UNIQUE) STRICT;

-- Only a leaf has entries.
CREATE TABLE ledger (node INTEGER PRIMARY KEY, zone BLOB, entries BLOB) STRICT;
CREATE TABLE rollups (
    id INTEGER PRIMARY KEY,
    node INTEGER, size INTEGER, details INTEGER,
    zone BLOB, entries BLOB
) STRICT;
CREATE INDEX rollups_by_node ON rollups (node, size, details);

-- Entries for the ledger, which the daemon moves there before it commits a migration.
CREATE TABLE backlog (
    book INTEGER, kernel INTEGER, place INTEGER, labels INTEGER, outcome INTEGER, jobs INTEGER,
    created_ms INTEGER, spread_ms INTEGER, seq INTEGER, run INTEGER, standing INTEGER,
    case_hash TEXT
) STRICT;

-- A series is now one kernel in one place, and the wider series go.
DELETE FROM series WHERE op = '' OR host IS NULL;
DROP INDEX series_by_host;
INSERT OR IGNORE INTO kernels SELECT NULL, op, dtype FROM series ORDER BY id;
INSERT OR IGNORE INTO places SELECT NULL, backend, host, target FROM series ORDER BY id;
INSERT OR IGNORE INTO label_keys SELECT NULL, key FROM labels ORDER BY id;
UPDATE series SET
    kernel = (SELECT id FROM kernels k WHERE (k.op, k.dtype) = (series.op, series.dtype)),
    place = (SELECT id FROM places p
        WHERE (p.host, p.target, p.backend) = (series.host, series.target, series.backend));

-- The jobs that retention has deleted are what is left of their days without those still stored.
UPDATE days SET jobs = days.jobs - stored.jobs FROM (
    SELECT series, created_ms / 86400000 day, labels, outcome, count(*) jobs FROM jobs
    WHERE day <= (SELECT value / 86400000 FROM marks WHERE name = 'expired_ms' AND value >= 0)
    GROUP BY 1, 2, 3, 4
) stored
WHERE (days.series, days.day, days.labels, days.outcome) =
    (stored.series, stored.day, stored.labels, stored.outcome);
INSERT INTO backlog
SELECT 0, kernel, place, labels, outcome, jobs, day * 86400000, 86399999, 0, 0, 0, NULL
FROM days JOIN series ON id = series
WHERE day <= (SELECT value / 86400000 FROM marks WHERE name = 'expired_ms' AND value >= 0)
    AND jobs > 0
ORDER BY day, labels;

-- A case is found by its last job's entry. If that job is gone, one for no jobs stands in, with the
-- last of the case's recent verdicts.
INSERT INTO backlog
SELECT 0, kernel, place, labels, 4 + (substr(recent, -4, 1) = x'01'), 0,
    created_ms, 0, 0, 0, seq, NULL
FROM cases JOIN series ON id = series WHERE NOT EXISTS (SELECT 1 FROM jobs WHERE id = last_id)
ORDER BY created_ms;

INSERT INTO backlog
SELECT 0, kernel, place, j.labels, outcome, 1, j.created_ms, 0, j.seq, run,
    iif(outcome IN (4, 5), c.seq, 0), j.case_hash
FROM jobs j NOT INDEXED CROSS JOIN series s ON s.id = j.series
    LEFT JOIN cases c ON (c.case_hash, c.backend, c.target) = (j.case_hash, s.backend, s.target)
WHERE outcome >= 3 ORDER BY j.seq;

-- Each run that lists show, under its own place and those of its shards.
INSERT OR IGNORE INTO places SELECT NULL, backend, host, target FROM runs WHERE host NOT NULL;
INSERT INTO backlog
SELECT 1, 0, p.id, x.labels, part.seq != x.seq, 1, 0, 0, x.seq, 0, 0, NULL
FROM runs x CROSS JOIN runs part ON part.seq = x.seq OR part.merged_id = x.id
    CROSS JOIN places p ON (p.backend, p.host, p.target) = (part.backend, part.host, part.target)
WHERE x.listed ORDER BY x.seq;

DROP TABLE hours;
DROP TABLE totals;
DROP TABLE days;
DROP TABLE running_totals;
DROP INDEX jobs_by_series;
DROP INDEX jobs_by_outcome;
DROP INDEX jobs_by_case;
CREATE INDEX jobs_by_case ON jobs (case_hash);
CREATE INDEX jobs_unfinished ON jobs (seq) WHERE outcome < 3;

-- The first is wide so that a list can pass over runs without reading them.
DROP INDEX runs_listed;
CREATE INDEX runs_listed ON runs (seq, listed, created_ms, labels, backend, target, verdict)
    WHERE listed;
CREATE INDEX runs_by_key ON runs (run_key) WHERE listed;
CREATE INDEX runs_by_time ON runs (created_ms) WHERE listed;
