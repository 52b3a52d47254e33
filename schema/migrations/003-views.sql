-- New views of the ledger, which daemon/store/ledger/tree.h describes. The daemon writes them in
-- steps once it has started.

DROP TABLE rollups;
CREATE TABLE view_blocks (id INTEGER PRIMARY KEY, zone BLOB, entries BLOB) STRICT;
CREATE TABLE rollups (
    node INTEGER, cells INTEGER, details INTEGER,
    block INTEGER,
    PRIMARY KEY (node, cells, details)
) STRICT, WITHOUT ROWID;
CREATE TABLE orders (
    node INTEGER, field INTEGER,
    first_block INTEGER,
    directory BLOB, -- see daemon/store/ledger/orders.h
    UNIQUE (node, field)
) STRICT;
CREATE TABLE views_due (node INTEGER PRIMARY KEY, step INTEGER) STRICT;
INSERT INTO views_due SELECT node, 0 FROM ledger WHERE node % 8 >= 3 AND node < 2 << 40;

-- See daemon/store/ledger/label_strips.h. The daemon fills it before it commits a migration.
CREATE TABLE label_strips (id INTEGER PRIMARY KEY, labels BLOB) STRICT;

-- The book of runs is written anew, as its entries now have the time and the part.
DELETE FROM ledger WHERE node >= 2 << 40;
DELETE FROM backlog WHERE book = 1;
INSERT OR IGNORE INTO places SELECT NULL, backend, host, target FROM runs WHERE host NOT NULL;
INSERT INTO backlog
SELECT 1, 0, p.id, x.labels, part.seq != x.seq, 1, x.created_ms, 0, x.seq, part.seq, 0, NULL
FROM runs x CROSS JOIN runs part ON part.seq = x.seq OR part.merged_id = x.id
    CROSS JOIN places p ON (p.backend, p.host, p.target) = (part.backend, part.host, part.target)
WHERE x.listed AND part.state != 'arriving' ORDER BY x.seq;

DROP INDEX runs_listed;
DROP INDEX runs_by_time;
CREATE INDEX runs_listed ON runs (seq) WHERE listed;
CREATE INDEX runs_named ON runs (name) WHERE listed;
