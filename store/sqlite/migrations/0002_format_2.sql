-- Version 2.

CREATE TABLE saga_earlier_runs (
  id         BLOB    NOT NULL,
  token      INTEGER NOT NULL,
  next_start INTEGER NOT NULL,
  epoch      INTEGER NOT NULL,
  workflow   BLOB    NOT NULL,
  failed     INTEGER NOT NULL,
  ended_us   INTEGER NOT NULL,
  PRIMARY KEY (id, token, next_start)
) STRICT, WITHOUT ROWID;

CREATE INDEX saga_earlier_runs_by_age ON saga_earlier_runs (workflow, failed, ended_us);

CREATE TABLE saga_key_times (
  id       BLOB    NOT NULL,
  token    INTEGER NOT NULL,
  position INTEGER NOT NULL,
  digest   BLOB    NOT NULL,
  workflow BLOB    NOT NULL,
  sent_us  INTEGER NOT NULL,
  PRIMARY KEY (id, token, position)
) STRICT, WITHOUT ROWID;

CREATE INDEX saga_key_times_by_age ON saga_key_times (workflow, sent_us);

CREATE TABLE saga_replies (
  id         BLOB    NOT NULL,
  digest     BLOB    NOT NULL,
  token      INTEGER NOT NULL,
  created_us INTEGER NOT NULL,
  part       INTEGER NOT NULL,
  workflow   BLOB    NOT NULL,
  replied_us INTEGER NOT NULL,
  size       INTEGER NOT NULL,
  data       BLOB    NOT NULL,
  PRIMARY KEY (id, digest, token, created_us, part)
) STRICT;

CREATE INDEX saga_replies_by_age ON saga_replies (workflow, replied_us);

CREATE TABLE saga_retries (
  id     BLOB    NOT NULL,
  series INTEGER NOT NULL,
  part   INTEGER NOT NULL,
  size   INTEGER NOT NULL,
  data   BLOB    NOT NULL,
  PRIMARY KEY (id, series, part)
) STRICT;

CREATE TABLE saga_jobs (
  id       BLOB    NOT NULL,
  page     INTEGER NOT NULL,
  part     INTEGER NOT NULL,
  version  INTEGER NOT NULL,
  saved_us INTEGER NOT NULL,
  size     INTEGER NOT NULL,
  data     BLOB    NOT NULL,
  PRIMARY KEY (id, page, part)
) STRICT;

CREATE INDEX saga_jobs_by_page ON saga_jobs (page);

CREATE TABLE saga_sessions (
  id         BLOB    NOT NULL,
  expires_us INTEGER NOT NULL,
  PRIMARY KEY (id)
) STRICT, WITHOUT ROWID;

CREATE INDEX saga_sessions_by_end ON saga_sessions (expires_us);

CREATE TABLE saga_offers (
  id          BLOB    NOT NULL,
  offer       INTEGER NOT NULL,
  part        INTEGER NOT NULL,
  token       INTEGER NOT NULL,
  created_us  INTEGER NOT NULL,
  run_start   INTEGER NOT NULL,
  route       BLOB    NOT NULL,
  holder      INTEGER NOT NULL,
  due_us      INTEGER NOT NULL,
  claimed_us  INTEGER NOT NULL,
  expires_us  INTEGER NOT NULL,
  interrupted INTEGER NOT NULL,
  size        INTEGER NOT NULL,
  data        BLOB    NOT NULL,
  PRIMARY KEY (id, offer, part)
) STRICT;

-- The last two columns are those that InnoDB adds by itself. They order the offers that are due at the same time.
CREATE INDEX saga_offers_by_holder ON saga_offers (holder, route, due_us, id, offer);

INSERT INTO saga_schema (version) VALUES (2);
