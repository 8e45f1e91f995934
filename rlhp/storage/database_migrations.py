"""Migrations of `preferences.db`. They spell out their tables, so that no later change of the schema alters them."""

import contextlib
import sqlite3
import tomllib
from functools import partial
from pathlib import Path

# A query may have more than two segments, and a label may name the best and the worst.
# SQLite cannot alter a CHECK, so `labels` is made anew. No label is ever deleted, so its ids go on where they were.
_1_TO_2 = """
    CREATE TABLE query_segments (
        query INTEGER NOT NULL REFERENCES queries,
        position INTEGER NOT NULL,
        segment TEXT NOT NULL REFERENCES segments,
        PRIMARY KEY (query, position)
    ) WITHOUT ROWID;
    INSERT INTO query_segments SELECT id, 0, left_segment FROM queries;
    INSERT INTO query_segments SELECT id, 1, right_segment FROM queries;
    CREATE INDEX queries_by_segment ON query_segments (segment);
    DROP INDEX queries_by_pair;

    ALTER TABLE labels RENAME TO old_labels;
    CREATE TABLE labels (
        id INTEGER PRIMARY KEY AUTOINCREMENT,
        query INTEGER NOT NULL REFERENCES queries,
        choice TEXT NOT NULL CHECK (choice IN ('left', 'right', 'equal', 'skip', 'best_worst')),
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
        CHECK ((choice = 'best_worst') = coalesce(best != worst, 0))
    );
    INSERT INTO labels SELECT *, NULL, NULL FROM old_labels;
    DROP TABLE old_labels;
    CREATE UNIQUE INDEX one_answer_each ON labels (query, labeller) WHERE NOT withdrawn
"""
# Changes to labels are kept, with who made them and the answer that they replaced.
_2_TO_3 = """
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
    CREATE INDEX changes_by_label ON changes (label)
"""
_3_TO_4 = """
    CREATE TABLE instructions (
        id INTEGER PRIMARY KEY AUTOINCREMENT,
        text TEXT NOT NULL,
        teacher TEXT NOT NULL
    );
    CREATE TABLE exported_under (
        query INTEGER PRIMARY KEY REFERENCES queries,
        instructions INTEGER NOT NULL
    );
    ALTER TABLE labels ADD COLUMN instructions INTEGER NOT NULL DEFAULT 0
"""
# A label is feedback of any kind, about spans of steps, and need not answer a query.
# `labels` is made anew for its CHECK, and `changes` with it, whose rows would else refer to the old table.
_4_TO_5 = """
    ALTER TABLE changes RENAME TO old_changes;
    ALTER TABLE labels RENAME TO old_labels;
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
    INSERT INTO labels SELECT *, CASE choice WHEN 'best_worst' THEN 'best_and_worst' ELSE 'pairs' END FROM old_labels;
    INSERT INTO changes SELECT * FROM old_changes;
    DROP TABLE old_changes;
    DROP TABLE old_labels;
    CREATE UNIQUE INDEX one_answer_each ON labels (query, labeller) WHERE NOT withdrawn;
    CREATE INDEX changes_by_label ON changes (label);

    CREATE TABLE spans (
        label INTEGER NOT NULL REFERENCES labels ON DELETE CASCADE,
        position INTEGER NOT NULL,
        segment TEXT NOT NULL REFERENCES segments,
        start INTEGER NOT NULL DEFAULT 0,
        stop INTEGER,
        PRIMARY KEY (label, position)
    ) WITHOUT ROWID;
    INSERT INTO spans (label, position, segment)
        SELECT id, position, segment FROM labels JOIN query_segments USING (query)
"""
# A segment has a past: its episode's earlier steps, in stretches that segments share. Those so far have none.
_5_TO_6 = """
    ALTER TABLE segments ADD COLUMN past TEXT NOT NULL DEFAULT '';
    CREATE TABLE stretches (
        id TEXT PRIMARY KEY,
        arrays BLOB NOT NULL
    )
"""
# Notes, verdicts, and the requests to a language model.
_6_TO_7 = """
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
    CREATE INDEX requests_by_digest ON requests (digest)
"""


def _executed(script: str, sql: sqlite3.Connection, path: Path) -> sqlite3.Connection:
    for statement in script.split(";"):  # `executescript` would commit the caller's transaction
        sql.execute(statement)
    return sql


def _with_instructions(sql: sqlite3.Connection, path: Path) -> sqlite3.Connection:
    """Each label knows its instructions. Those so far get the run's, or stay unknown where its settings are gone."""
    _executed(_3_TO_4, sql, path)
    with contextlib.suppress(OSError, ValueError, KeyError):
        settings = tomllib.loads(path.with_name("config.toml").read_text(encoding="utf-8-sig"))
        teacher = settings.get("teacher") or ("oracle" if settings.get("synthetic_prefs") else "person")
        sql.execute("INSERT INTO instructions VALUES (1, ?, ?)", (settings["instructions"], teacher))
        sql.execute("UPDATE labels SET instructions = 1")
    return sql


MIGRATIONS = (
    partial(_executed, _1_TO_2),
    partial(_executed, _2_TO_3),
    _with_instructions,
    partial(_executed, _4_TO_5),
    partial(_executed, _5_TO_6),
    partial(_executed, _6_TO_7),
)
