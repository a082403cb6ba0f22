CREATE TABLE foundry_migrations (version integer PRIMARY KEY);

CREATE TABLE foundry_sessions (
    number bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    owner text COLLATE "C" NOT NULL,
    id text COLLATE "C" NOT NULL,
    next_position bigint NOT NULL,
    updated_at timestamptz NOT NULL,
    UNIQUE (owner, id)
) WITH (fillfactor = 70); -- every append updates its session's row

CREATE TABLE foundry_records (
    session bigint NOT NULL REFERENCES foundry_sessions ON DELETE CASCADE,
    position bigint NOT NULL,
    data text NOT NULL,
    PRIMARY KEY (session, position)
);
