-- Version 2. Every statement is safe to repeat.

CREATE TABLE IF NOT EXISTS saga_earlier_runs (
  id         VARBINARY(255) NOT NULL,
  token      BIGINT         NOT NULL,
  next_start BIGINT         NOT NULL,
  epoch      BIGINT         NOT NULL,
  workflow   VARBINARY(255) NOT NULL,
  failed     TINYINT        NOT NULL,
  ended_us   BIGINT         NOT NULL,
  PRIMARY KEY (id, token, next_start),
  KEY saga_earlier_runs_by_age (workflow, failed, ended_us)
) ENGINE=InnoDB ROW_FORMAT=DYNAMIC;

CREATE TABLE IF NOT EXISTS saga_key_times (
  id       VARBINARY(255) NOT NULL,
  token    BIGINT         NOT NULL,
  position BIGINT         NOT NULL,
  digest   BINARY(32)     NOT NULL,
  workflow VARBINARY(255) NOT NULL,
  sent_us  BIGINT         NOT NULL,
  PRIMARY KEY (id, token, position),
  KEY saga_key_times_by_age (workflow, sent_us)
) ENGINE=InnoDB ROW_FORMAT=DYNAMIC;

CREATE TABLE IF NOT EXISTS saga_replies (
  id         VARBINARY(255) NOT NULL,
  digest     BINARY(32)     NOT NULL,
  token      BIGINT         NOT NULL,
  created_us BIGINT         NOT NULL,
  part       INT            NOT NULL,
  workflow   VARBINARY(255) NOT NULL,
  replied_us BIGINT         NOT NULL,
  size       BIGINT         NOT NULL,
  data       MEDIUMBLOB     NOT NULL,
  PRIMARY KEY (id, digest, token, created_us, part),
  KEY saga_replies_by_age (workflow, replied_us)
) ENGINE=InnoDB ROW_FORMAT=DYNAMIC;

CREATE TABLE IF NOT EXISTS saga_retries (
  id     VARBINARY(255) NOT NULL,
  series BIGINT         NOT NULL,
  part   INT            NOT NULL,
  size   BIGINT         NOT NULL,
  data   MEDIUMBLOB     NOT NULL,
  PRIMARY KEY (id, series, part)
) ENGINE=InnoDB ROW_FORMAT=DYNAMIC;

CREATE TABLE IF NOT EXISTS saga_jobs (
  id       VARBINARY(255) NOT NULL,
  page     INT            NOT NULL,
  part     INT            NOT NULL,
  version  BIGINT         NOT NULL,
  saved_us BIGINT         NOT NULL,
  size     BIGINT         NOT NULL,
  data     MEDIUMBLOB     NOT NULL,
  PRIMARY KEY (id, page, part),
  KEY saga_jobs_by_page (page)
) ENGINE=InnoDB ROW_FORMAT=DYNAMIC;

CREATE TABLE IF NOT EXISTS saga_sessions (
  id         BINARY(32) NOT NULL,
  expires_us BIGINT     NOT NULL,
  PRIMARY KEY (id),
  KEY saga_sessions_by_end (expires_us)
) ENGINE=InnoDB ROW_FORMAT=DYNAMIC;

CREATE TABLE IF NOT EXISTS saga_offers (
  id          VARBINARY(255) NOT NULL,
  offer       BIGINT         NOT NULL,
  part        INT            NOT NULL,
  token       BIGINT         NOT NULL,
  created_us  BIGINT         NOT NULL,
  run_start   BIGINT         NOT NULL,
  route       VARBINARY(768) NOT NULL,
  holder      BIGINT         NOT NULL,
  due_us      BIGINT         NOT NULL,
  claimed_us  BIGINT         NOT NULL,
  expires_us  BIGINT         NOT NULL,
  interrupted TINYINT        NOT NULL,
  size        BIGINT         NOT NULL,
  data        MEDIUMBLOB     NOT NULL,
  PRIMARY KEY (id, offer, part),
  KEY saga_offers_by_holder (holder, route, due_us)
) ENGINE=InnoDB ROW_FORMAT=DYNAMIC;

INSERT IGNORE INTO saga_schema (version) VALUES (2);
