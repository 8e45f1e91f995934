-- Format version 7, kept in PRAGMA user_version. docs/run-folder.md explains the columns.

CREATE TABLE state (
    key TEXT PRIMARY KEY,
    value TEXT NOT NULL
);
INSERT INTO state VALUES ('revision', '0');

CREATE TABLE segments (
    id TEXT PRIMARY KEY,
    arrays BLOB NOT NULL,
    true_rewards BLOB,
    replay BLOB,
    past TEXT NOT NULL DEFAULT ''
);

CREATE TABLE stretches (
    id TEXT PRIMARY KEY,
    arrays BLOB NOT NULL
);

CREATE TABLE clips (
    segment TEXT PRIMARY KEY REFERENCES segments,
    mp4 BLOB NOT NULL
);

CREATE TABLE queries (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    left_segment TEXT NOT NULL REFERENCES segments,
    right_segment TEXT NOT NULL REFERENCES segments,
    repeat_of INTEGER REFERENCES queries
);

CREATE TABLE query_segments (
    query INTEGER NOT NULL REFERENCES queries,
    position INTEGER NOT NULL,
    segment TEXT NOT NULL REFERENCES segments,
    PRIMARY KEY (query, position)
) WITHOUT ROWID;
CREATE INDEX queries_by_segment ON query_segments (segment);

CREATE TABLE instructions (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    text TEXT NOT NULL,
    teacher TEXT NOT NULL
);

CREATE TABLE exported_under (
    query INTEGER PRIMARY KEY REFERENCES queries,
    instructions INTEGER NOT NULL
);

CREATE TABLE labels (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    query INTEGER REFERENCES queries,
    choice TEXT NOT NULL,
    labeller TEXT NOT NULL,
    source TEXT NOT NULL CHECK (source IN ('human', 'synthetic', 'model', 'imported')),
    created REAL NOT NULL,
    seconds REAL,
    policy_step INTEGER NOT NULL,
    loaded INTEGER NOT NULL DEFAULT 0,
    withdrawn INTEGER NOT NULL DEFAULT 0,
    first_prediction REAL,
    latest_prediction REAL,
    best INTEGER,
    worst INTEGER,
    instructions INTEGER NOT NULL DEFAULT 0,
    kind TEXT NOT NULL,
    CHECK ((choice = 'best_worst') = coalesce(best != worst, 0))
);
CREATE UNIQUE INDEX one_answer_each ON labels (query, labeller) WHERE NOT withdrawn;

CREATE TABLE spans (
    label INTEGER NOT NULL REFERENCES labels ON DELETE CASCADE,
    position INTEGER NOT NULL,
    segment TEXT NOT NULL REFERENCES segments,
    start INTEGER NOT NULL DEFAULT 0,
    stop INTEGER,
    PRIMARY KEY (label, position)
) WITHOUT ROWID;

CREATE TABLE changes (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    label INTEGER NOT NULL REFERENCES labels,
    action TEXT NOT NULL CHECK (action IN ('corrected', 'withdrawn', 'restored')),
    labeller TEXT,
    created REAL NOT NULL,
    old_choice TEXT NOT NULL,
    old_best INTEGER,
    old_worst INTEGER
);
CREATE INDEX changes_by_label ON changes (label);

CREATE TABLE notes (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    text TEXT NOT NULL,
    kind TEXT NOT NULL,
    labeller TEXT NOT NULL,
    source TEXT NOT NULL,
    clips TEXT NOT NULL,
    created REAL NOT NULL,
    policy_step INTEGER NOT NULL
);

CREATE TABLE verdicts (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    accepted INTEGER NOT NULL,
    labeller TEXT NOT NULL,
    source TEXT NOT NULL,
    stage INTEGER,
    created REAL NOT NULL,
    policy_step INTEGER NOT NULL
);

CREATE TABLE requests (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    digest TEXT NOT NULL,
    request TEXT NOT NULL,
    created REAL NOT NULL,
    answer TEXT,
    problem TEXT,
    tokens INTEGER NOT NULL DEFAULT 0
);
CREATE INDEX requests_by_digest ON requests (digest);
