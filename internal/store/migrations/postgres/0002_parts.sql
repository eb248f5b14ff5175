-- +goose Up
ALTER TABLE actions RENAME COLUMN record TO progress;
ALTER TABLE actions ADD COLUMN place TEXT COLLATE "C", ADD COLUMN locks BIGINT;
CREATE INDEX actions_locking ON actions (locks) WHERE locks IS NOT NULL;

CREATE TABLE action_kinds (id TEXT COLLATE "C" PRIMARY KEY, record BYTEA NOT NULL);
CREATE TABLE action_proposals (seq BIGINT PRIMARY KEY, kind TEXT COLLATE "C" NOT NULL, proposal BYTEA NOT NULL) WITH (toast_tuple_target = 8000);
ALTER TABLE action_proposals ALTER proposal SET STORAGE EXTERNAL;

CREATE TABLE touches (subject TEXT COLLATE "C" PRIMARY KEY, run_id TEXT COLLATE "C" NOT NULL, position BIGINT NOT NULL);

CREATE TABLE accounts (
    runner       TEXT COLLATE "C",
    id           TEXT COLLATE "C",
    tenant       TEXT COLLATE "C" NOT NULL,
    principal    TEXT COLLATE "C" NOT NULL,
    server_name  TEXT COLLATE "C" NOT NULL,
    server_where TEXT COLLATE "C" NOT NULL,
    first_seen   BIGINT NOT NULL,
    same_as      TEXT COLLATE "C" NOT NULL,
    PRIMARY KEY (runner, id)
);
CREATE TRIGGER changed AFTER UPDATE ON accounts EXECUTE FUNCTION writ_next_generation();
