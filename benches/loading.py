"""Bulk loads against `psql \\copy`, and the memory that they take."""

import statistics
from pathlib import Path

import data
import file_formats
from bench import Site, header, median_ms, megabytes, request, result, row, seconds, site

TASKS = 500_000
ROUNDS = 7


def copy_rate(place: Site) -> float:
    """Loads the rows of our own table into one with a primary key and two indexes."""
    rows = """SELECT id, title, description, (ARRAY['TODO', 'IN_PROGRESS', 'DONE'])[status + 1] AS status,
              due_date, created_at, updated_at FROM mcp_tasks.tasks""".replace("\n", " ")
    place.sql(f"\\copy ({rows} ORDER BY id) TO rows.bin (FORMAT binary)")
    place.sql(
        f"""CREATE TABLE baseline AS {rows} LIMIT 0; ALTER TABLE baseline ADD PRIMARY KEY (id);
            CREATE INDEX ON baseline (status); CREATE INDEX ON baseline (due_date)"""
    )
    place.settle()
    return TASKS / seconds(lambda: place.sql("\\copy baseline FROM rows.bin (FORMAT binary)"))


def one_round(binary: Path) -> tuple[float, float, float, float]:
    with site(binary) as place, place.stdio() as server:
        file = data.write(place.folder / "tasks.json", data.plain(TASKS))
        place.settle()
        imported = TASKS / seconds(lambda: server.load(file))
        indexing = seconds(place.await_search_index)
        copied = copy_rate(place)
        place.settle()
        batch = request("mcp-tasks", {"tasks": list(data.plain(5_000, seed=2))})
        return imported, 5_000_000 / median_ms(lambda: result(server.exchange(batch)), runs=7), copied, indexing


def bulk(binary: Path) -> None:
    imported, batched, copied, indexing = map(
        statistics.median, zip(*(one_round(binary) for _ in range(ROUNDS)), strict=True)
    )
    header("Work", "Tasks/s", "`\\copy` rows/s", "Ratio", "Target")
    row("Import 500,000 tasks from JSON, to `COMPLETED`", imported, copied, imported / copied, 0.7)
    row("`mcp-tasks` with 5,000 tasks", batched, copied, batched / copied, 0.4)
    print(f"\nThe search index catches up {indexing:.1f} s after the import.")


def memory(binary: Path) -> None:
    with site(binary) as place, place.stdio() as server:
        server.call("mcp-tasks-summary")
        header("Memory of the stdio server", "MB", "Target")
        row("Idle", megabytes(server.process, "VmRSS"), 20)
        server.load(data.write(place.folder / "tasks.json", data.plain(1_000_000)))
        place.await_search_index()
        row("Peak, importing and indexing 1,000,000 tasks", megabytes(server.process, "VmHWM"), 150)
    _, peak = file_formats.measure(binary, "beads", list(data.plain(1_000_000)))
    row("Peak, importing 1,000,000 linked Beads issues", peak, 150)
