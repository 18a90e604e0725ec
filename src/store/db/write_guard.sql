-- Refuses writes from a binary that is too old for the schema, also from one that was already running
-- when it was upgraded. A binary begins application_name with its version; other clients are let through.
-- It runs before every write, so the versions are written into it and not looked up.
DO $guard$
DECLARE
    oldest integer := (SELECT oldest_writer FROM mcp_tasks.schema_version);
    too_old text[] := ARRAY(SELECT 'mcp-task-server/' || version FROM generate_series(1, oldest - 1) version);
    name text;
BEGIN
    EXECUTE format($function$
        CREATE OR REPLACE FUNCTION mcp_tasks.refuse_old_writers() RETURNS trigger LANGUAGE plpgsql AS $$
        BEGIN
            IF split_part(current_setting('application_name'), ' ', 1) = ANY(%L::text[]) THEN
                RAISE SQLSTATE 'MT426' USING MESSAGE =
                    'This mcp-task-server is too old to write to this database: it knows schema version '
                    || substring(current_setting('application_name') FROM '[0-9]+')
                    || ', and writing needs %s. Upgrade it; reading still works.';
            END IF;
            RETURN NULL;
        END
        $$
    $function$, too_old, oldest);
    FOR name IN SELECT tablename FROM pg_tables WHERE schemaname = 'mcp_tasks' AND tablename <> 'schema_version' LOOP
        EXECUTE format(
            'CREATE OR REPLACE TRIGGER refuse_old_writers BEFORE INSERT OR UPDATE OR DELETE ON mcp_tasks.%I '
            'FOR EACH STATEMENT EXECUTE FUNCTION mcp_tasks.refuse_old_writers()', name);
    END LOOP;
END
$guard$;
