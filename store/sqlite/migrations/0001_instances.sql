-- Version 1. Columns that end in _us hold microseconds since 1970 UTC.

-- "saga" in ASCII, in the file's header.
PRAGMA application_id = 1935763297;

CREATE TABLE saga_schema (
  version INTEGER NOT NULL PRIMARY KEY
) STRICT;

CREATE TABLE saga_instances (
  id              BLOB    NOT NULL PRIMARY KEY,
  parent          BLOB    NOT NULL,
  token           INTEGER NOT NULL,
  created_us      INTEGER NOT NULL,
  workflow        BLOB    NOT NULL,
  status          BLOB    NOT NULL,
  epoch           INTEGER NOT NULL,
  owner           INTEGER NOT NULL,
  seq             INTEGER NOT NULL,
  run_start       INTEGER NOT NULL,
  inbox_sent      INTEGER NOT NULL,
  inbox_seen      INTEGER NOT NULL,
  status_position INTEGER NOT NULL,
  unread          INTEGER NOT NULL,
  signalled       INTEGER NOT NULL,
  dirty           INTEGER NOT NULL,
  losses          INTEGER NOT NULL,
  due_us          INTEGER NOT NULL,
  updated_us      INTEGER NOT NULL,
  outcome         BLOB    NOT NULL,
  step            BLOB    NOT NULL,
  note            BLOB    NOT NULL,
  gate            BLOB    NOT NULL
) STRICT, WITHOUT ROWID;

CREATE INDEX saga_instances_by_owner ON saga_instances (owner, signalled, workflow, due_us);

CREATE INDEX saga_instances_by_group ON saga_instances (workflow, status, outcome, step, created_us);

CREATE TABLE saga_labels (
  id         BLOB    NOT NULL,
  digest     BLOB    NOT NULL,
  created_us INTEGER NOT NULL,
  PRIMARY KEY (id, digest)
) STRICT, WITHOUT ROWID;

CREATE INDEX saga_labels_by_digest ON saga_labels (digest, created_us);

CREATE TABLE saga_history (
  id    BLOB    NOT NULL,
  seq   INTEGER NOT NULL,
  part  INTEGER NOT NULL,
  epoch INTEGER NOT NULL,
  size  INTEGER NOT NULL,
  data  BLOB    NOT NULL,
  PRIMARY KEY (id, seq, part)
) STRICT;

CREATE TABLE saga_inbox (
  id       BLOB    NOT NULL,
  position INTEGER NOT NULL,
  part     INTEGER NOT NULL,
  sent_us  INTEGER NOT NULL,
  size     INTEGER NOT NULL,
  data     BLOB    NOT NULL,
  PRIMARY KEY (id, position, part)
) STRICT;

CREATE TABLE saga_message_keys (
  id     BLOB NOT NULL,
  digest BLOB NOT NULL,
  PRIMARY KEY (id, digest)
) STRICT, WITHOUT ROWID;

CREATE TABLE saga_workers (
  id         INTEGER NOT NULL PRIMARY KEY,
  expires_us INTEGER NOT NULL,
  info       BLOB    NOT NULL
) STRICT;

CREATE TABLE saga_definitions (
  workflow BLOB    NOT NULL,
  part     INTEGER NOT NULL,
  size     INTEGER NOT NULL,
  data     BLOB    NOT NULL,
  PRIMARY KEY (workflow, part)
) STRICT;

CREATE TABLE saga_subscriptions (
  topic BLOB NOT NULL,
  name  BLOB NOT NULL,
  data  BLOB NOT NULL,
  id    BLOB NOT NULL,
  PRIMARY KEY (topic, name)
) STRICT, WITHOUT ROWID;

CREATE INDEX saga_subscriptions_by_id ON saga_subscriptions (id);

CREATE TABLE saga_gates (
  id      BLOB    NOT NULL PRIMARY KEY,
  slots   INTEGER NOT NULL,
  held    INTEGER NOT NULL,
  next_us INTEGER NOT NULL
) STRICT, WITHOUT ROWID;

CREATE TABLE saga_tickets (
  gate     BLOB    NOT NULL,
  id       BLOB    NOT NULL,
  caller   BLOB    NOT NULL,
  place    INTEGER NOT NULL,
  since_us INTEGER NOT NULL,
  PRIMARY KEY (gate, id)
) STRICT, WITHOUT ROWID;

CREATE INDEX saga_tickets_in_line ON saga_tickets (gate, caller, place, since_us);

CREATE TABLE saga_schedules (
  name    BLOB    NOT NULL PRIMARY KEY,
  version INTEGER NOT NULL,
  data    BLOB    NOT NULL
) STRICT;

INSERT INTO saga_schema (version) VALUES (1);
