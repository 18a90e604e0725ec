-- Refuses writes from a binary that is too old for the schema, also from one that was already running
-- when it was upgraded. A binary begins application_name with its version; other clients are let through.
--
-- The guard runs before every write, so it looks nothing up: it is written anew whenever schema_version changes.
CREATE OR REPLACE FUNCTION mcp_tasks.rewrite_guard() RETURNS trigger LANGUAGE plpgsql AS $$
DECLARE
    too_old text[] := ARRAY(SELECT 'mcp-task-server/' || generate_series(1, NEW.oldest_writer - 1));
BEGIN
    EXECUTE format($definition$
        CREATE OR REPLACE FUNCTION mcp_tasks.refuse_old_writers() RETURNS trigger LANGUAGE plpgsql AS $guard$
        BEGIN
            IF split_part(current_setting('application_name'), ' ', 1) = ANY(%L::text[]) THEN
                RAISE SQLSTATE 'MT426' USING MESSAGE =
                    'This mcp-task-server is too old to write to this database: it knows schema version '
                    || substring(current_setting('application_name') FROM '[0-9]+')
                    || ', and writing needs %s. Upgrade it; reading still works.';
            END IF;
            RETURN NULL;
        END
        $guard$
    $definition$, too_old, NEW.oldest_writer);
    RETURN NULL;
END
$$;

CREATE OR REPLACE TRIGGER rewrite_guard AFTER UPDATE ON mcp_tasks.schema_version
    FOR EACH ROW EXECUTE FUNCTION mcp_tasks.rewrite_guard();
-- Writes it for the first time.
UPDATE mcp_tasks.schema_version SET oldest_writer = oldest_writer;

DO $$
DECLARE
    name text;
BEGIN
    FOR name IN SELECT tablename FROM pg_tables WHERE schemaname = 'mcp_tasks' AND tablename <> 'schema_version' LOOP
        EXECUTE format(
            'CREATE OR REPLACE TRIGGER refuse_old_writers BEFORE INSERT OR UPDATE OR DELETE ON mcp_tasks.%I '
            'FOR EACH STATEMENT EXECUTE FUNCTION mcp_tasks.refuse_old_writers()', name);
    END LOOP;
END
$$;
