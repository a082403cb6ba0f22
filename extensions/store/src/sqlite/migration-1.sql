CREATE TABLE foundry_migrations (version INTEGER PRIMARY KEY) STRICT;

CREATE TABLE foundry_sessions (
    number INTEGER PRIMARY KEY,
    owner TEXT NOT NULL,
    id TEXT NOT NULL,
    next_position INTEGER NOT NULL,
    updated_at INTEGER NOT NULL, -- microseconds since the Unix epoch
    UNIQUE (owner, id)
) STRICT;

CREATE TABLE foundry_records (
    session INTEGER NOT NULL REFERENCES foundry_sessions ON DELETE CASCADE,
    position INTEGER NOT NULL,
    data TEXT NOT NULL,
    PRIMARY KEY (session, position)
) STRICT;
