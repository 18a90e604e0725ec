# DB_PASSWORD=... docker compose up --build
# The server's log shows the endpoint and a dashboard link. See docs/operations.md.
services:
  server:
    build:
      context: .
      dockerfile: Containerfile
    environment:
      DB_HOST: database
      DB_NAME: tasks
      DB_USER: tasks
      DB_PASSWORD: &password ${DB_PASSWORD:?choose a password for the database}
      # Left empty, the admin key is made on first use and kept in /data/api-key.
      MCP_API_KEY: ${MCP_API_KEY:-}
      MCP_PUBLIC_URL: ${MCP_PUBLIC_URL:-}
    ports:
      - 127.0.0.1:8070:8070
    volumes:
      - server:/data
    read_only: true
    cap_drop: [ALL]
    stop_grace_period: 30s
    restart: unless-stopped
    depends_on:
      database:
        condition: service_healthy

  database:
    image: postgres:18
    environment:
      POSTGRES_DB: tasks
      POSTGRES_USER: tasks
      POSTGRES_PASSWORD: *password
    volumes:
      - database:/var/lib/postgresql
    shm_size: 256mb
    restart: unless-stopped
    healthcheck:
      # Over TCP, which the image opens only once it has finished setting up.
      test: [CMD, pg_isready, --host=127.0.0.1, --username=tasks]
      interval: 2s
      retries: 30

volumes:
  server:
  database:
