-- Refuses writes from a binary that is too old for the schema, also from one that was already running
-- when it was upgraded. A binary gives its version in application_name; other clients are let through.
CREATE OR REPLACE FUNCTION mcp_tasks.refuse_old_writers() RETURNS trigger LANGUAGE plpgsql AS $$
DECLARE
    writer text := split_part(split_part(current_setting('application_name'), 'mcp-task-server/', 2), ' ', 1);
    oldest integer;
BEGIN
    SELECT oldest_writer INTO oldest FROM mcp_tasks.schema_version;
    IF nullif(writer, '')::integer < oldest THEN
        RAISE SQLSTATE 'MT426' USING MESSAGE = format(
            'This mcp-task-server is too old to write to this database: it knows schema version %s, '
            'and writing needs %s. Upgrade it; reading still works.', writer, oldest);
    END IF;
    -- Once is enough, as a migration now waits for this transaction.
    PERFORM set_config('mcp_tasks.may_write', 'yes', true);
    RETURN NULL;
END
$$;

DO $$
DECLARE
    name text;
BEGIN
    FOR name IN SELECT tablename FROM pg_tables WHERE schemaname = 'mcp_tasks' AND tablename <> 'schema_version' LOOP
        EXECUTE format($sql$
            CREATE OR REPLACE TRIGGER refuse_old_writers BEFORE INSERT OR UPDATE OR DELETE ON mcp_tasks.%I
            FOR EACH STATEMENT WHEN (current_setting('mcp_tasks.may_write', true) IS DISTINCT FROM 'yes')
            EXECUTE FUNCTION mcp_tasks.refuse_old_writers()$sql$, name);
    END LOOP;
END
$$;
