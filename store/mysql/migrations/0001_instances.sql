-- Version 1. Every statement is safe to repeat. Columns that end in _us hold microseconds since 1970 UTC.

CREATE TABLE IF NOT EXISTS saga_schema (
  version INT NOT NULL,
  PRIMARY KEY (version)
) ENGINE=InnoDB;

CREATE TABLE IF NOT EXISTS saga_instances (
  id              VARBINARY(255)  NOT NULL,
  parent          VARBINARY(255)  NOT NULL,
  token           BIGINT          NOT NULL,
  created_us      BIGINT          NOT NULL,
  workflow        VARBINARY(255)  NOT NULL,
  status          VARBINARY(32)   NOT NULL,
  epoch           BIGINT          NOT NULL,
  owner           BIGINT          NOT NULL,
  seq             BIGINT          NOT NULL,
  run_start       BIGINT          NOT NULL,
  inbox_sent      BIGINT          NOT NULL,
  inbox_seen      BIGINT          NOT NULL,
  status_position BIGINT          NOT NULL,
  unread          BIGINT          NOT NULL,
  signalled       TINYINT         NOT NULL,
  dirty           TINYINT         NOT NULL,
  losses          INT             NOT NULL,
  due_us          BIGINT          NOT NULL,
  updated_us      BIGINT          NOT NULL,
  outcome         VARBINARY(32)   NOT NULL,
  step            VARBINARY(255)  NOT NULL,
  note            VARBINARY(1024) NOT NULL,
  gate            VARBINARY(16)   NOT NULL,
  PRIMARY KEY (id),
  KEY saga_instances_by_owner (owner, signalled, workflow, due_us),
  KEY saga_instances_by_group (workflow, status, outcome, step, created_us)
) ENGINE=InnoDB ROW_FORMAT=DYNAMIC;

CREATE TABLE IF NOT EXISTS saga_labels (
  id         VARBINARY(255) NOT NULL,
  digest     BINARY(16)     NOT NULL,
  created_us BIGINT         NOT NULL,
  PRIMARY KEY (id, digest),
  KEY saga_labels_by_digest (digest, created_us)
) ENGINE=InnoDB ROW_FORMAT=DYNAMIC;

CREATE TABLE IF NOT EXISTS saga_history (
  id    VARBINARY(255) NOT NULL,
  seq   BIGINT         NOT NULL,
  part  INT            NOT NULL,
  epoch BIGINT         NOT NULL,
  size  BIGINT         NOT NULL,
  data  MEDIUMBLOB     NOT NULL,
  PRIMARY KEY (id, seq, part)
) ENGINE=InnoDB ROW_FORMAT=DYNAMIC;

CREATE TABLE IF NOT EXISTS saga_inbox (
  id       VARBINARY(255) NOT NULL,
  position BIGINT         NOT NULL,
  part     INT            NOT NULL,
  sent_us  BIGINT         NOT NULL,
  size     BIGINT         NOT NULL,
  data     MEDIUMBLOB     NOT NULL,
  PRIMARY KEY (id, position, part)
) ENGINE=InnoDB ROW_FORMAT=DYNAMIC;

CREATE TABLE IF NOT EXISTS saga_message_keys (
  id     VARBINARY(255) NOT NULL,
  digest BINARY(32)     NOT NULL,
  PRIMARY KEY (id, digest)
) ENGINE=InnoDB ROW_FORMAT=DYNAMIC;

CREATE TABLE IF NOT EXISTS saga_workers (
  id         BIGINT NOT NULL,
  expires_us BIGINT NOT NULL,
  info       BLOB   NOT NULL,
  PRIMARY KEY (id)
) ENGINE=InnoDB;

CREATE TABLE IF NOT EXISTS saga_definitions (
  workflow VARBINARY(255) NOT NULL,
  part     INT            NOT NULL,
  size     BIGINT         NOT NULL,
  data     MEDIUMBLOB     NOT NULL,
  PRIMARY KEY (workflow, part)
) ENGINE=InnoDB ROW_FORMAT=DYNAMIC;

CREATE TABLE IF NOT EXISTS saga_subscriptions (
  topic VARBINARY(255) NOT NULL,
  name  VARBINARY(255) NOT NULL,
  data  BLOB           NOT NULL,
  id    VARBINARY(255) NOT NULL,
  PRIMARY KEY (topic, name),
  KEY saga_subscriptions_by_id (id)
) ENGINE=InnoDB ROW_FORMAT=DYNAMIC;

CREATE TABLE IF NOT EXISTS saga_gates (
  id      VARBINARY(16) NOT NULL,
  slots   BIGINT        NOT NULL,
  held    BIGINT        NOT NULL,
  next_us BIGINT        NOT NULL,
  PRIMARY KEY (id)
) ENGINE=InnoDB;

CREATE TABLE IF NOT EXISTS saga_tickets (
  gate     VARBINARY(16)  NOT NULL,
  id       VARBINARY(255) NOT NULL,
  caller   VARBINARY(255) NOT NULL,
  place    BIGINT         NOT NULL,
  since_us BIGINT         NOT NULL,
  PRIMARY KEY (gate, id),
  KEY saga_tickets_in_line (gate, caller, place, since_us)
) ENGINE=InnoDB ROW_FORMAT=DYNAMIC;

CREATE TABLE IF NOT EXISTS saga_schedules (
  name    VARBINARY(255) NOT NULL,
  version BIGINT         NOT NULL,
  data    BLOB           NOT NULL,
  PRIMARY KEY (name)
) ENGINE=InnoDB ROW_FORMAT=DYNAMIC;

INSERT IGNORE INTO saga_schema (version) VALUES (1);
