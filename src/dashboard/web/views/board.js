// The board, with the page's filters.

import { board } from "../board/board.js";
import { STATUSES } from "../lib/format.js";
import { loadBoard } from "../lib/host.js";
import { find, loadCards } from "../page/filters.js";
import { isFiltered, link, route } from "../page/route.js";

const CARDS_IN_A_COLUMN = 50;

/** The columns in which each state can be found. @type {Record<string, Status[] | undefined>} */
const PLACES = { ready: ["TODO"], needsInput: ["TODO"], claimed: ["IN_PROGRESS"], overdue: ["TODO", "IN_PROGRESS"] };

/** @returns {Promise<Board>} */
async function loadFiltered() {
  const statuses = /** @type {Status[]} */ (Object.keys(STATUSES));
  const places = (PLACES[route().show ?? ""] ?? statuses).filter((status) => status === (route().status ?? status));
  const found = await Promise.all(places.map((status) => find({ status, limit: CARDS_IN_A_COLUMN })));
  const { cards = [], ...rest } = await loadCards([...new Set(found.flatMap(({ ids }) => ids))]);
  const columns = statuses.map((status) => ({
    status,
    tasks: cards.filter((card) => card.status === status),
    hasMore: !!found[places.indexOf(status)]?.nextCursor,
  }));
  return { ...rest, columns: columns.filter(({ status }) => status !== "CANCELLED" || rest.counts.CANCELLED) };
}

/** @type {import("./index.js").View} */
export const boardView = {
  title: "Board",
  icon: "board",
  key: "b",
  isFilterable: true,
  load: () => (isFiltered() ? loadFiltered() : loadBoard({ limit: CARDS_IN_A_COLUMN })),
  draw: ({ columns = [] }) =>
    board(columns, {
      selected: Number(route().task),
      more: ({ status }) => link("button.quiet", { view: "list", status, task: "" }, null, "See all in the list"),
    }),
};
