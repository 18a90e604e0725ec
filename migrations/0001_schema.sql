-- Every key starts with the project: the first 64 bits of its name's SHA-256.
-- There are no foreign keys, as one costs a third of the import rate. Whatever changes a stored
-- task or its links holds the project's advisory lock instead.

CREATE TABLE mcp_tasks.projects (
    id   bigint PRIMARY KEY,
    name text NOT NULL
);

CREATE SEQUENCE mcp_tasks.task_ids;

-- Returns the first of `wanted` consecutive ids.
CREATE FUNCTION mcp_tasks.reserve_ids(wanted bigint) RETURNS bigint LANGUAGE plpgsql AS $$
DECLARE
    first_id bigint;
BEGIN
    BEGIN
        PERFORM pg_advisory_xact_lock(1835233396, 1);
        first_id := nextval('mcp_tasks.task_ids');
        IF wanted > 1 THEN
            PERFORM setval('mcp_tasks.task_ids', first_id + wanted - 1);
        END IF;
        -- Rolling this block back frees the lock at once and leaves the sequence where it is.
        RAISE SQLSTATE 'MT001';
    EXCEPTION WHEN SQLSTATE 'MT001' THEN
        RETURN first_id;
    END;
END
$$;

-- An empty list is stored as NULL, which loads faster.
CREATE TABLE mcp_tasks.tasks (
    project      bigint NOT NULL,
    id           bigint NOT NULL,
    created_at   timestamptz NOT NULL,
    updated_at   timestamptz NOT NULL,
    -- When this database last wrote the row; an import keeps the file's own updated_at.
    changed_at   timestamptz NOT NULL,
    completed_at timestamptz,
    parent       bigint,
    version      integer NOT NULL DEFAULT 1,
    due_date     date,
    status       smallint NOT NULL, -- 0 TODO, 1 IN_PROGRESS, 2 DONE, 3 CANCELLED
    priority     smallint NOT NULL, -- 0 URGENT, 1 HIGH, 2 MEDIUM, 3 LOW
    failures     smallint NOT NULL DEFAULT 0,
    -- It or an ancestor has an open blocker outside its own subtree. Descendants inherit this.
    blocked      boolean NOT NULL,
    -- It has an open child, or an open blocker among its descendants.
    waiting      boolean NOT NULL,
    needs_input  boolean NOT NULL,
    -- Its next occurrence has been made.
    recurred     boolean NOT NULL DEFAULT false,
    title        text NOT NULL,
    description  text,
    details      text,
    labels       text[],
    paths        text[],
    -- Keeps deleted blockers, so that restoring one brings its links back.
    blocked_by   bigint[],
    assignee     text,
    recurrence   text,
    external_id  text,
    created_by   text NOT NULL,
    -- Recognises the row when its file is imported again.
    origin       uuid,
    PRIMARY KEY (project, id)
);

CREATE INDEX tasks_ready ON mcp_tasks.tasks (project, priority, coalesce(due_date, 'infinity'), id)
    WHERE status = 0 AND NOT blocked AND NOT waiting AND NOT needs_input;
-- One per status, as new tasks then go at the end of each, which loads faster. The condition on id holds
-- for every row. It keeps a plan made for an empty table from using these in place of the primary key.
CREATE INDEX tasks_todo ON mcp_tasks.tasks (project, id) WHERE status = 0 AND id > 0;
CREATE INDEX tasks_in_progress ON mcp_tasks.tasks (project, id) WHERE status = 1 AND id > 0;
CREATE INDEX tasks_done ON mcp_tasks.tasks (project, id) WHERE status = 2 AND id > 0;
CREATE INDEX tasks_cancelled ON mcp_tasks.tasks (project, id) WHERE status = 3 AND id > 0;
-- The others are found through `arrivals`.
CREATE INDEX tasks_by_change ON mcp_tasks.tasks (project, changed_at, id) WHERE version > 1;
CREATE INDEX tasks_by_parent ON mcp_tasks.tasks (parent, project, status) WHERE parent IS NOT NULL;
CREATE INDEX tasks_by_due_date ON mcp_tasks.tasks (project, status, due_date) WHERE due_date IS NOT NULL;
-- A statement that adds the same 0 can use this index alone, and never tasks_done in its place.
CREATE INDEX tasks_by_completion ON mcp_tasks.tasks (project, completed_at)
    WHERE completed_at IS NOT NULL AND status + 0 = 2;
CREATE INDEX tasks_urgent ON mcp_tasks.tasks (project, id) WHERE priority = 0;
CREATE INDEX tasks_needing_input ON mcp_tasks.tasks (project, id) WHERE needs_input;

-- No plan depends on these, and sampling them is most of what ANALYZE costs.
ALTER TABLE mcp_tasks.tasks
    ALTER title SET STATISTICS 0, ALTER description SET STATISTICS 0, ALTER details SET STATISTICS 0,
    ALTER paths SET STATISTICS 0, ALTER blocked_by SET STATISTICS 0, ALTER external_id SET STATISTICS 0;

-- The ids among which one transaction created tasks, and the changed_at that it gave them. A row
-- for thousands of tasks loads much faster than an index entry for each.
CREATE TABLE mcp_tasks.arrivals (
    project  bigint NOT NULL,
    at       timestamptz NOT NULL,
    first_id bigint NOT NULL,
    last_id  bigint NOT NULL,
    PRIMARY KEY (project, at, first_id)
);

-- Apart from the others, so that no query has to filter them out.
CREATE TABLE mcp_tasks.deleted_tasks (LIKE mcp_tasks.tasks INCLUDING DEFAULTS, PRIMARY KEY (project, id));

-- blocked_by, seen from the blocker.
CREATE TABLE mcp_tasks.links (
    project bigint NOT NULL,
    blocker bigint NOT NULL,
    task    bigint NOT NULL,
    PRIMARY KEY (project, blocker, task)
);

CREATE TABLE mcp_tasks.notes (
    project bigint NOT NULL,
    task    bigint NOT NULL,
    id      bigint GENERATED ALWAYS AS IDENTITY,
    at      timestamptz NOT NULL,
    kind    smallint NOT NULL, -- 0 a remark; the result of 1 DONE, 2 FAILED, 3 RELEASED, 4 NEEDS_INPUT
    author  text NOT NULL,
    text    text NOT NULL,
    PRIMARY KEY (project, task, id)
);

CREATE TABLE mcp_tasks.history (
    project bigint NOT NULL,
    task    bigint NOT NULL,
    id      bigint GENERATED ALWAYS AS IDENTITY,
    at      timestamptz NOT NULL,
    agent   text NOT NULL,
    action  text NOT NULL,
    -- One row per changed field, with its values as text.
    field   text,
    before  text,
    after   text,
    PRIMARY KEY (project, task, id)
);

-- For the dashboard's recent activity. The condition keeps other statements on the primary key.
CREATE INDEX history_by_age ON mcp_tasks.history (project, id) WHERE id > 0;

-- A project's counts are the sum of its slots. Slot 0 belongs to the holder of the project's lock;
-- other writers spread over the rest. `revision` rises with each write, for processes that poll.
CREATE TABLE mcp_tasks.counts (
    project     bigint NOT NULL,
    slot        integer NOT NULL,
    todo        bigint NOT NULL,
    in_progress bigint NOT NULL,
    done        bigint NOT NULL,
    cancelled   bigint NOT NULL,
    revision    bigint NOT NULL DEFAULT 1,
    PRIMARY KEY (project, slot)
) WITH (fillfactor = 30);

-- A lapsed claim stays until someone else takes the task, so that its holder can still finish.
CREATE TABLE mcp_tasks.claims (
    project      bigint NOT NULL,
    task         bigint NOT NULL,
    id           text NOT NULL UNIQUE,
    agent        text NOT NULL,
    principal    text NOT NULL,
    session      text,
    -- What the claim asked for; claimNext asks for the same.
    labels       text[] NOT NULL,
    claimed_at   timestamptz NOT NULL,
    expires_at   timestamptz NOT NULL,
    -- The holder's stdio process, its last heartbeat, and when its silence was first noticed.
    process      uuid,
    heard_at     timestamptz NOT NULL,
    suspected_at timestamptz,
    lapsed       boolean NOT NULL DEFAULT false,
    PRIMARY KEY (project, task)
) WITH (fillfactor = 50);

CREATE INDEX claims_live ON mcp_tasks.claims (project) WHERE NOT lapsed;

-- A job owns the ids first_id to first_id + total - 1. Its own id is a version 7 UUID, so ids sort by age.
CREATE TABLE mcp_tasks.jobs (
    id           uuid PRIMARY KEY,
    project      bigint NOT NULL,
    first_id     bigint NOT NULL,
    total        bigint NOT NULL,
    processed    bigint NOT NULL,
    created_at   timestamptz NOT NULL,
    completed_at timestamptz,
    -- The place of its final event in the feed.
    event        bigint,
    status       smallint NOT NULL, -- 0 PENDING, 1 RUNNING, 2 COMPLETED, 3 FAILED, 4 CANCELLED
    failures     smallint NOT NULL DEFAULT 0,
    agent        text NOT NULL,
    error        text,
    -- Of a file: its name, format, warnings and what was skipped. NULL for a call.
    report       jsonb,
    -- Links to tasks that were there before, made when the job completes.
    late_links   jsonb
);

CREATE INDEX jobs_active ON mcp_tasks.jobs (project) WHERE status < 2;
CREATE INDEX jobs_by_event ON mcp_tasks.jobs (event) WHERE event IS NOT NULL;
CREATE INDEX jobs_of_files ON mcp_tasks.jobs (project, id) WHERE report IS NOT NULL;

CREATE SEQUENCE mcp_tasks.events;

-- The lock lasts until commit, so events become visible in the order of their numbers.
CREATE FUNCTION mcp_tasks.next_event() RETURNS bigint LANGUAGE plpgsql AS $$
BEGIN
    PERFORM pg_advisory_xact_lock(1835233396, 2);
    RETURN nextval('mcp_tasks.events');
END
$$;

CREATE TABLE mcp_tasks.job_chunks (
    job      uuid NOT NULL,
    position bigint NOT NULL,
    format   smallint NOT NULL,
    tasks    bytea NOT NULL,
    -- NULL where its tasks have none.
    links    bytea,
    PRIMARY KEY (job, position)
);

-- Chunks arrive compressed.
ALTER TABLE mcp_tasks.job_chunks ALTER tasks SET STORAGE EXTERNAL, ALTER links SET STORAGE EXTERNAL;

-- The ids that came from one source, where a later import of it looks for origins.
CREATE TABLE mcp_tasks.source_ranges (
    project  bigint NOT NULL,
    source   uuid NOT NULL,
    first_id bigint NOT NULL,
    last_id  bigint NOT NULL,
    PRIMARY KEY (project, source, first_id)
);

CREATE TABLE mcp_tasks.request_keys (
    project     bigint NOT NULL,
    key         uuid NOT NULL,
    fingerprint uuid NOT NULL,
    result      text,
    created_at  timestamptz NOT NULL DEFAULT now(),
    PRIMARY KEY (project, key)
);

CREATE INDEX request_keys_by_age ON mcp_tasks.request_keys (created_at);

-- The search index: for each word and block of 4,096 ids, the offsets of the tasks that have
-- held it, two bytes each. A search checks each hit against the task's text, so entries are never removed.
-- The empty word marks a block that has entries.
CREATE TABLE mcp_tasks.search_words (
    project bigint NOT NULL,
    block   bigint NOT NULL,
    word    text COLLATE "C" NOT NULL,
    -- NULL where it is the word itself.
    stem    text COLLATE "C",
    offsets bytea NOT NULL,
    PRIMARY KEY (project, word, block)
);

-- Offsets do not compress.
ALTER TABLE mcp_tasks.search_words ALTER offsets SET STORAGE EXTERNAL;

-- Tasks whose present text is not in the index yet; written with the text itself.
CREATE TABLE mcp_tasks.search_backlog (
    project  bigint NOT NULL,
    first_id bigint NOT NULL,
    last_id  bigint NOT NULL
);

CREATE INDEX search_backlog_by_id ON mcp_tasks.search_backlog (project, first_id);

CREATE TABLE mcp_tasks.attendance (
    project   bigint NOT NULL,
    student   text NOT NULL,
    day       date NOT NULL,
    status    smallint NOT NULL, -- 0 present, 1 absent, 2 late
    -- The status that the latest mark corrected.
    replaced  smallint,
    marked_by text NOT NULL,
    marked_at timestamptz NOT NULL,
    PRIMARY KEY (project, student, day)
);

CREATE INDEX attendance_by_day ON mcp_tasks.attendance (project, day, student);

CREATE TABLE mcp_tasks.keys (
    hash       bytea PRIMARY KEY,
    name       text NOT NULL,
    access     text NOT NULL CHECK (access IN ('read', 'write', 'admin')),
    -- NULL means all.
    projects   text[],
    created_at timestamptz NOT NULL DEFAULT now(),
    revoked_at timestamptz
);

CREATE UNIQUE INDEX keys_in_force ON mcp_tasks.keys (name) WHERE revoked_at IS NULL;

-- A browser that is signed in to the dashboard. Its secret gives the id, and opens the key.
CREATE TABLE mcp_tasks.sign_ins (
    id         bytea PRIMARY KEY,
    -- NULL after signing out.
    sealed_key bytea,
    owner      text NOT NULL,
    -- The one-time link that it used up.
    link       bytea UNIQUE,
    expires_at timestamptz NOT NULL
);

-- Only an HTTP session whose client has set something in it has a row.
CREATE TABLE mcp_tasks.sessions (
    id            uuid PRIMARY KEY,
    subscriptions text[] NOT NULL,
    log_level     jsonb,
    -- The ids of the requests that it cancelled last, newest first.
    cancelled     text[] NOT NULL,
    ended         boolean NOT NULL,
    changed_at    timestamptz NOT NULL DEFAULT now()
);

-- One project may hold nearly every row, however many there are. A plan that took `project = $1` to
-- leave few rows would read a whole project where it should look up a key.
DO $$
DECLARE
    keyed regclass;
BEGIN
    FOR keyed IN
        SELECT c.oid FROM pg_class c JOIN pg_attribute a ON a.attrelid = c.oid AND a.attname = 'project'
        WHERE c.relnamespace = 'mcp_tasks'::regnamespace AND c.relkind = 'r'
    LOOP
        EXECUTE format('ALTER TABLE %s ALTER project SET (n_distinct = 1)', keyed);
    END LOOP;
END
$$;
