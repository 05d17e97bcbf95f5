"""The arena's tables. A new file takes every step in turn, and an older one those that it lacks."""

# Totals are kept up to date in `agents` and `blocks`, so that no page has to add up runs.
_VERSION_1 = """
CREATE TABLE environments (name TEXT PRIMARY KEY, cave TEXT NOT NULL, optimum REAL);
CREATE TABLE agents (
    id INTEGER PRIMARY KEY,
    environment TEXT NOT NULL REFERENCES environments,
    name TEXT NOT NULL,
    password_hash BLOB NOT NULL,
    blocked INTEGER NOT NULL DEFAULT 0,
    finished INTEGER NOT NULL DEFAULT 0,
    recent BLOB NOT NULL DEFAULT x'',  -- One byte for each outcome in the rating's window.
    rating REAL,
    analysed INTEGER NOT NULL DEFAULT 0,
    chances REAL NOT NULL DEFAULT 0,
    squared_chances REAL NOT NULL DEFAULT 0,
    square_loss REAL NOT NULL DEFAULT 0,
    moment_loss REAL NOT NULL DEFAULT 0,
    UNIQUE (environment, name)
);
CREATE TABLE runs (
    id INTEGER PRIMARY KEY,
    agent INTEGER NOT NULL REFERENCES agents,
    truth BLOB NOT NULL,
    waits INTEGER NOT NULL DEFAULT 0,
    asked INTEGER NOT NULL DEFAULT 0,
    ordinal INTEGER,  -- Its place among the agent's finished runs, from 1; NULL while it is open.
    x INTEGER, y INTEGER,  -- The portal, if there was one.
    outcome INTEGER,
    chance REAL, square_loss REAL, moment_loss REAL,
    verdicts TEXT  -- JSON: for each decision, the best square, its chance, and the value of waiting.
);
CREATE INDEX runs_in_order ON runs (agent, ordinal);
CREATE INDEX runs_to_analyse ON runs (agent) WHERE ordinal IS NOT NULL AND chance IS NULL;
CREATE INDEX runs_by_loss ON runs (agent, square_loss + moment_loss) WHERE chance IS NOT NULL;
CREATE TABLE blocks (
    agent INTEGER NOT NULL REFERENCES agents,
    block INTEGER NOT NULL,
    runs INTEGER NOT NULL, wins INTEGER NOT NULL, chances REAL NOT NULL,
    PRIMARY KEY (agent, block)
) WITHOUT ROWID;
"""

_VERSION_2 = """
ALTER TABLE environments ADD COLUMN secret INTEGER NOT NULL DEFAULT 0;
ALTER TABLE environments ADD COLUMN max_runs INTEGER;

-- One byte for the waits of each run in the rating's window, and what they cost in all. Kept where waiting has a cost.
ALTER TABLE agents ADD COLUMN recent_waits BLOB NOT NULL DEFAULT x'';
ALTER TABLE agents ADD COLUMN recent_cost REAL NOT NULL DEFAULT 0;

ALTER TABLE agents ADD COLUMN squared_losses REAL NOT NULL DEFAULT 0;
UPDATE agents SET squared_losses = (
    SELECT total((runs.square_loss + runs.moment_loss) * (runs.square_loss + runs.moment_loss))
    FROM runs WHERE agent = agents.id AND chance IS NOT NULL
);

-- Version 1 stored a run that was abandoned at its last chance just as one that waited that out. Those stay NULL.
ALTER TABLE runs ADD COLUMN abandoned INTEGER;
UPDATE runs SET abandoned = 1 WHERE ordinal IS NOT NULL AND x IS NULL AND waits + 1 < (
    SELECT json_extract(cave, '$.chances') FROM agents JOIN environments ON environments.name = environment
    WHERE agents.id = runs.agent
);

-- No page shows this table. A student's agents are those called `agent`, in any environment.
CREATE TABLE students (
    id INTEGER PRIMARY KEY,
    name TEXT NOT NULL, student_id TEXT NOT NULL, username TEXT NOT NULL, email TEXT NOT NULL,
    agent TEXT NOT NULL UNIQUE,
    folder TEXT NOT NULL UNIQUE
);
"""

STEPS = (_VERSION_1, _VERSION_2)
