// The list: every task that fits the filters, a page at a time.

import { walkable } from "../board/keys.js";
import { move } from "../board/moves.js";
import { h } from "../lib/dom.js";
import { STATUSES, counted } from "../lib/format.js";
import { host } from "../lib/host.js";
import { emptyState, taskRow } from "../lib/parts.js";
import { find, loadCards } from "../page/filters.js";
import { isFiltered, route, selection } from "../page/route.js";

const PAGE_SIZE = 100;

/** The cursors of the pages after the first, up to the one on show. */
let paging = { selection: "", cursors: /** @type {string[]} */ ([]) };

/** @param {string[]} cursors */
async function turnTo(cursors) {
  paging.cursors = cursors;
  await host.refresh();
  document.querySelector(".content")?.scrollTo(0, 0);
}

/** @param {Board} board */
function footer({ cards = [], counts, nextCursor }) {
  const { cursors } = paging;
  const total = Object.values(counts).reduce((sum, count) => sum + count);
  if (!cursors.length && !nextCursor) return h("p.pager.muted", null, counted(cards.length, "task"));
  return h(
    "div.pager",
    null,
    h("span.muted", null, `Page ${cursors.length + 1}`, !isFiltered() && ` · ${counted(total, "task")}`),
    h("button.button", { disabled: !cursors.length, onclick: () => turnTo(cursors.slice(0, -1)) }, "Previous"),
    h("button.button", { disabled: !nextCursor, onclick: () => turnTo([...cursors, nextCursor ?? ""]) }, "Next"),
  );
}

/**
 * @param {Card} card
 * @param {number} position
 */
function row(card, position) {
  const statuses = /** @type {Status[]} */ (Object.keys(STATUSES));
  const shift = (/** @type {number} */ step) =>
    move(card, statuses[statuses.indexOf(card.status) + step] ?? card.status);
  return taskRow(card, {
    ...walkable(card, position, shift),
    "aria-current": card.id === Number(route().task) && "true",
  });
}

/** @type {import("./index.js").View} */
export const listView = {
  title: "List",
  icon: "list",
  key: "l",
  isFilterable: true,
  async load() {
    if (paging.selection !== selection()) paging = { selection: selection(), cursors: [] };
    const { ids, nextCursor } = await find({ limit: PAGE_SIZE, cursor: paging.cursors.at(-1) });
    return { ...(await loadCards(ids)), nextCursor };
  },
  draw(board) {
    const { cards = [], nextCursor } = board;
    if (!cards.length && !nextCursor && !paging.cursors.length) {
      return emptyState("search", "No task matches", "Try fewer words, or clear a filter.");
    }
    return [h("ul.rows", { "data-tasks": true }, cards.map(row)), footer(board)];
  },
};
