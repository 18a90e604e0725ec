-- Steering (deferral, review, urgency), claims that outlive a process, refs, and a search index of the present text.
-- Each new column has a constant default, so no table is rewritten.
--
-- A task's status is 0 TODO, 1 IN_PROGRESS, 2 DONE, 3 CANCELLED or 4 REVIEW.
-- A note's kind may also be 5 REVIEW, 6 ANSWER, 7 APPROVE or 8 REJECT.

DO $$
DECLARE
    name text;
BEGIN
    FOREACH name IN ARRAY ARRAY['tasks', 'deleted_tasks'] LOOP
        EXECUTE format('ALTER TABLE mcp_tasks.%I ', name) || $columns$
            -- As it was given: a day, a time or 'someday'.
            ADD defer_until text,
            ADD acceptance text[],
            ADD review boolean NOT NULL DEFAULT false,
            -- NULL where this database created the task; the ref is then its tag and the id.
            ADD reference text,
            -- Who submitted it for review.
            ADD author text,
            ADD approved boolean NOT NULL DEFAULT false,
            ADD work jsonb,
            -- What the rules remember of it, and no statement asks for: domain::record::Memory.
            ADD memory jsonb,
            -- These four are derived, as blocked and waiting are: domain::readiness.
            ADD abandoned boolean NOT NULL DEFAULT false,
            ADD unclaimed_parent boolean NOT NULL DEFAULT false,
            ADD held_until timestamptz,
            ADD urgency smallint,
            -- Why claims have passed it over: domain::lanes.
            ADD lane text COLLATE "C",
            -- The search index has its title, and until it is edited a row of arrivals has its times.
            ADD in_bulk boolean NOT NULL DEFAULT true
        $columns$;
    END LOOP;
END
$$;

-- A bulk load leaves out the columns in which all of its rows are as store::row::BLANK has them.
ALTER TABLE mcp_tasks.tasks
    ALTER status SET DEFAULT 0, ALTER priority SET DEFAULT 2,
    ALTER blocked SET DEFAULT false, ALTER waiting SET DEFAULT false, ALTER needs_input SET DEFAULT false;

ALTER TABLE mcp_tasks.tasks
    ALTER acceptance SET STATISTICS 0, ALTER work SET STATISTICS 0, ALTER memory SET STATISTICS 0;

ALTER TABLE mcp_tasks.counts ADD review bigint NOT NULL DEFAULT 0;

ALTER TABLE mcp_tasks.projects
    ADD review boolean NOT NULL DEFAULT false,
    -- The name is left behind as a signpost, for processes that still use it.
    ADD renamed_to text;

-- What recognises a project's repository: its git folder, its first commit or its remote.
CREATE TABLE mcp_tasks.repositories (
    mark    text PRIMARY KEY,
    project bigint NOT NULL
);

CREATE INDEX repositories_by_project ON mcp_tasks.repositories (project);

-- session is no longer used. It stays, so that a write of 0.1.0 gets as far as being told to upgrade.
ALTER TABLE mcp_tasks.claims
    -- With labels, what the claim asked for.
    ADD parent bigint,
    ADD assignee text,
    ADD worktree text,
    ADD branch text,
    -- It ends at expires_at, even while its process lives.
    ADD is_leased boolean NOT NULL DEFAULT true,
    -- How long it is kept after its process was last heard.
    ADD resume_seconds integer NOT NULL DEFAULT 0,
    -- What others have done to the task since the holder was last told.
    ADD changes text[] NOT NULL DEFAULT '{}',
    -- They changed what the work is, so the next DONE is refused.
    ADD is_outdated boolean NOT NULL DEFAULT false;

UPDATE mcp_tasks.claims SET is_leased = false WHERE process IS NOT NULL;

-- Schema 1 took fingerprints of a text that cannot be made again. NULL matches any request.
ALTER TABLE mcp_tasks.request_keys ALTER fingerprint DROP NOT NULL;
UPDATE mcp_tasks.request_keys SET fingerprint = NULL;

-- The tag in the refs of the tasks that this database creates. It is drawn with the first project,
-- so that copies of an empty database each get their own.
CREATE TABLE mcp_tasks.identity (
    is_only boolean PRIMARY KEY DEFAULT true CHECK (is_only),
    tag     text NOT NULL
);

CREATE FUNCTION mcp_tasks.draw_tag() RETURNS void LANGUAGE sql AS $$
    INSERT INTO mcp_tasks.identity (tag)
    SELECT string_agg(substr('bcdfghjkmnpqrstvwxz23456789', 1 + floor(random() * CASE n WHEN 1 THEN 19 ELSE 27 END)::int, 1), '' ORDER BY n)
    FROM generate_series(1, 5) n
    ON CONFLICT DO NOTHING
$$;

SELECT mcp_tasks.draw_tag() WHERE EXISTS (SELECT FROM mcp_tasks.projects);

-- Every write to a project calls this. It refuses a name that the project no longer has.
CREATE FUNCTION mcp_tasks.use_project(key bigint, project_name text) RETURNS void LANGUAGE plpgsql AS $$
DECLARE
    new_name text;
BEGIN
    SELECT renamed_to INTO new_name FROM mcp_tasks.projects WHERE id = key;
    IF NOT FOUND THEN
        INSERT INTO mcp_tasks.projects (id, name) VALUES (key, project_name) ON CONFLICT DO NOTHING;
        PERFORM mcp_tasks.draw_tag();
    ELSIF new_name IS NOT NULL THEN
        RAISE SQLSTATE 'MT301' USING MESSAGE = format(
            'Project "%s" has been renamed to "%s". Nothing was changed; use the new name.', project_name, new_name);
    END IF;
END
$$;

-- The time to put in changed_at. Until the transaction ends, pg_locks shows every role that rows
-- from this millisecond on may still appear, which is how changedSince misses none.
-- It is one expression, so that PostgreSQL inlines it.
CREATE FUNCTION mcp_tasks.stamp() RETURNS timestamptz LANGUAGE sql AS $$
    SELECT CASE WHEN pg_advisory_xact_lock_shared(
        1835233397, (floor(date_part('epoch', clock_timestamp()) * 1000)::bigint % 2147483648)::integer
    ) IS NOT NULL THEN clock_timestamp() END
$$;

-- It gives up soon, so that a busy project keeps no connection from the others.
CREATE FUNCTION mcp_tasks.await_lock(key bigint) RETURNS void LANGUAGE sql SET lock_timeout = '250ms' AS $$
    SELECT pg_advisory_xact_lock(key)
$$;

-- Also stamps the transaction. Where the lock is free, it needs no plan and changes no setting.
CREATE PROCEDURE mcp_tasks.lock_project(key bigint) LANGUAGE plpgsql AS $$
DECLARE
    stamped timestamptz;
BEGIN
    IF NOT pg_try_advisory_xact_lock(key) THEN
        PERFORM mcp_tasks.await_lock(key);
    END IF;
    stamped := mcp_tasks.stamp();
END
$$;

DROP INDEX mcp_tasks.tasks_ready, mcp_tasks.tasks_by_change, mcp_tasks.tasks_by_parent, mcp_tasks.tasks_urgent,
    mcp_tasks.tasks_needing_input;

-- Only a thousand tasks or more keep their row of arrivals, and only those of them that share its updated_at.
ALTER TABLE mcp_tasks.arrivals ADD updated_at timestamptz;
DELETE FROM mcp_tasks.arrivals WHERE last_id - first_id < 999;
UPDATE mcp_tasks.arrivals a SET updated_at = (
    SELECT t.updated_at FROM mcp_tasks.tasks t
    WHERE t.project = a.project AND t.id BETWEEN a.first_id AND a.last_id AND t.version = 1 AND t.changed_at = a.at
    ORDER BY t.id LIMIT 1);
DELETE FROM mcp_tasks.arrivals WHERE updated_at IS NULL;
ALTER TABLE mcp_tasks.arrivals ALTER updated_at SET NOT NULL;
UPDATE mcp_tasks.tasks t SET in_bulk = false WHERE (version = 1 OR status < 2) AND NOT EXISTS (
    SELECT FROM mcp_tasks.arrivals a WHERE a.project = t.project AND a.at = t.changed_at AND a.updated_at = t.updated_at
        AND t.id BETWEEN a.first_id AND a.last_id);

-- A next occurrence now waits as any deferred task does.
UPDATE mcp_tasks.tasks SET defer_until = to_char(due_date, 'YYYY-MM-DD')
WHERE created_by = 'recurrence' AND recurrence IS NOT NULL AND status = 0 AND due_date >= current_date - 1;

-- A held_until that has passed has the task judged again before anything is handed out, and all that
-- follows from it. These are the tasks on which the new rules may differ.
UPDATE mcp_tasks.tasks t SET held_until = 'epoch'
FROM (
    SELECT project, unnest(ARRAY[id, parent]) AS id FROM mcp_tasks.tasks WHERE defer_until IS NOT NULL
    UNION
    SELECT l.project, l.task FROM mcp_tasks.links l JOIN mcp_tasks.tasks b ON (b.project, b.id) = (l.project, l.blocker)
    WHERE b.defer_until IS NOT NULL
    UNION
    SELECT c.project, c.id FROM mcp_tasks.tasks c JOIN mcp_tasks.tasks p ON (p.project, p.id) = (c.project, c.parent)
    WHERE p.status = 3 OR (p.status < 2 AND p.priority < 2)
    UNION
    SELECT p.project, p.id FROM mcp_tasks.tasks c JOIN mcp_tasks.tasks p ON (p.project, p.id) = (c.project, c.parent)
    WHERE p.status = 1 OR (c.status < 2 AND NOT p.waiting)
    UNION
    SELECT project, unnest(blocked_by) FROM mcp_tasks.tasks WHERE status < 2 AND priority < 2
) stale WHERE (t.project, t.id) = (stale.project, stale.id);

CREATE INDEX tasks_ready ON mcp_tasks.tasks (project, coalesce(urgency, priority), priority, coalesce(due_date, 'infinity'), id)
    WHERE (status = 0 OR unclaimed_parent) AND NOT blocked AND NOT waiting AND NOT needs_input AND NOT abandoned
        AND held_until IS NULL AND lane IS NULL;
CREATE INDEX tasks_ready_by_lane
    ON mcp_tasks.tasks (project, lane, coalesce(urgency, priority), priority, coalesce(due_date, 'infinity'), id)
    WHERE lane IS NOT NULL AND (status = 0 OR unclaimed_parent) AND NOT blocked AND NOT waiting AND NOT needs_input
        AND NOT abandoned AND held_until IS NULL;
CREATE INDEX tasks_in_review ON mcp_tasks.tasks (project, id) WHERE status = 4 AND id > 0;
CREATE INDEX tasks_rejected ON mcp_tasks.tasks (project, id) WHERE author IS NOT NULL AND status + 0 = 0;
CREATE INDEX tasks_held ON mcp_tasks.tasks (project, held_until) WHERE held_until IS NOT NULL;
CREATE INDEX tasks_deferred ON mcp_tasks.tasks (project, id) WHERE held_until IS NOT NULL AND status + 0 IN (0, 1, 4);
CREATE INDEX tasks_blocked ON mcp_tasks.tasks (project, id) WHERE blocked AND status + 0 IN (0, 1, 4);
CREATE INDEX tasks_needing_input ON mcp_tasks.tasks (project, priority, id) WHERE needs_input AND status + 0 IN (0, 1, 4);
CREATE INDEX tasks_by_parent ON mcp_tasks.tasks (parent, status) WHERE parent IS NOT NULL;
CREATE INDEX tasks_by_ref ON mcp_tasks.tasks (reference) WHERE reference IS NOT NULL;
-- Most tasks are MEDIUM, and those are found as soon by their ids.
CREATE INDEX tasks_by_priority ON mcp_tasks.tasks (project, priority, id) WHERE priority + 0 <> 2;
-- The other tasks are found through arrivals, and their titles through the search index.
-- Each spells its condition in its own way, so that a statement fits only one of them.
CREATE INDEX tasks_by_change ON mcp_tasks.tasks (project, changed_at, id) WHERE version > 1 OR NOT in_bulk;
CREATE INDEX tasks_by_update ON mcp_tasks.tasks (project, updated_at, id) WHERE version + 0 > 1 OR NOT in_bulk;
CREATE INDEX tasks_by_title ON mcp_tasks.tasks (hashtextextended(lower(title COLLATE "C"), project))
    WHERE in_bulk::integer = 0 AND status + 0 IN (0, 1, 4);
CREATE INDEX deleted_tasks_by_ref ON mcp_tasks.deleted_tasks (reference) WHERE reference IS NOT NULL;

-- The search index now tells titles from other text, covers notes and forgets replaced words, so it is made anew.
TRUNCATE mcp_tasks.search_words, mcp_tasks.search_backlog;
ALTER TABLE mcp_tasks.search_backlog
    -- The words that an edit may have taken from the task.
    ADD dropped text[],
    -- Tasks are gone from these blocks, which are indexed from scratch.
    ADD rebuild boolean NOT NULL DEFAULT false;
INSERT INTO mcp_tasks.search_backlog (project, first_id, last_id)
SELECT project, min(id), max(id) FROM mcp_tasks.tasks GROUP BY project, id / 4096;

-- Each place that a project syncs with: 'folder', or 'github:owner/name'.
CREATE TABLE mcp_tasks.sync_remotes (
    project    bigint NOT NULL,
    name       text NOT NULL,
    -- NULL until a run has stored something.
    state      jsonb,
    pending    bigint NOT NULL DEFAULT 0,
    last_run   timestamptz,
    last_error text,
    -- The run that holds the lease, and its last heartbeat.
    runner     uuid,
    heard_at   timestamptz,
    PRIMARY KEY (project, name)
);

-- The files of .tasks/ that have been read or written, and the tasks in each.
CREATE TABLE mcp_tasks.sync_files (
    project bigint NOT NULL,
    name    text NOT NULL,
    bytes   bigint NOT NULL,
    lines   bigint NOT NULL,
    repeats text[] NOT NULL,
    refs    text[] NOT NULL,
    PRIMARY KEY (project, name)
);

-- What all those files say of a task together, in their own format: domain::merge::lines.
CREATE TABLE mcp_tasks.sync_tasks (
    project  bigint NOT NULL,
    ref      text COLLATE "C" NOT NULL,
    -- The stored task, at the version that equals the edits. NULL where there is none.
    task     bigint,
    version  integer,
    is_live  boolean NOT NULL,
    -- The other ends of the links that the stored task lacks, as they are deleted or unknown.
    withheld text[],
    edits    text NOT NULL,
    PRIMARY KEY (project, ref)
);

CREATE INDEX sync_tasks_withholding ON mcp_tasks.sync_tasks (project) WHERE withheld IS NOT NULL;

-- A task here and at a remote when they last agreed: domain::merge::Bases. The remote may also be 'import'.
CREATE TABLE mcp_tasks.sync_bases (
    project bigint NOT NULL,
    remote  text NOT NULL,
    ref     text COLLATE "C" NOT NULL,
    bases   text NOT NULL,
    PRIMARY KEY (project, remote, ref)
);

CREATE TABLE mcp_tasks.sync_issues (
    project    bigint NOT NULL,
    remote     text NOT NULL,
    ref        text COLLATE "C" NOT NULL,
    -- NULL while it is not known whether the request that creates the issue arrived.
    number     bigint,
    issue_id   bigint,
    nonce      text NOT NULL,
    updated_at timestamptz,
    is_ours    boolean NOT NULL,
    is_gone    boolean NOT NULL,
    PRIMARY KEY (project, remote, ref)
);
