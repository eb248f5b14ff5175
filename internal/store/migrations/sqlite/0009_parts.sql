-- +goose Up
-- The next migration, which is in the package upgrade, moves each action's record into these parts.
-- The new name also stops an older gateway that still runs from reading or writing an action.
ALTER TABLE actions RENAME COLUMN record TO progress;

-- What many actions have in common. id is a digest of the record.
CREATE TABLE action_kinds (
    id     TEXT PRIMARY KEY,
    record BLOB NOT NULL
) STRICT;

-- The rest of what was asked for and decided, which no later step rewrites.
CREATE TABLE action_proposals (
    seq      INTEGER PRIMARY KEY,
    kind     TEXT NOT NULL,
    proposal BLOB NOT NULL
) STRICT;

-- place is set while a write that was sent has no outcome, and locks while an undo may keep others waiting.
ALTER TABLE actions ADD COLUMN place TEXT;
ALTER TABLE actions ADD COLUMN locks INTEGER;
CREATE INDEX actions_locking ON actions (locks) WHERE locks IS NOT NULL;

-- The newest write to each place, and to each record that a recipe reads.
CREATE TABLE touches (
    subject  TEXT PRIMARY KEY,
    run_id   TEXT NOT NULL,
    position INTEGER NOT NULL
) STRICT, WITHOUT ROWID;

-- The credentials with which servers have been wrapped. id is a keyed digest of them.
CREATE TABLE accounts (
    runner       TEXT NOT NULL,
    id           TEXT NOT NULL,
    tenant       TEXT NOT NULL,
    principal    TEXT NOT NULL,
    server_name  TEXT NOT NULL,
    server_where TEXT NOT NULL,
    first_seen   INTEGER NOT NULL,
    same_as      TEXT NOT NULL,
    PRIMARY KEY (runner, id)
) STRICT;
CREATE TRIGGER accounts_update AFTER UPDATE ON accounts BEGIN UPDATE generation SET n = n + 1; END;
