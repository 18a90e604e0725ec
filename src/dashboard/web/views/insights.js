// Charts: where the work stands, how fast it gets done, and what is late.

import { h } from "../lib/dom.js";
import { STATUSES, capped, day, number } from "../lib/format.js";
import { loadBoard } from "../lib/host.js";
import { statusIcon } from "../lib/icons.js";
import { taskRow } from "../lib/parts.js";
import { link, listOf } from "../page/route.js";

/**
 * @param {string} title
 * @param {import("../lib/dom.js").Child} remark
 * @param {...import("../lib/dom.js").Child} content
 */
function chart(title, remark, ...content) {
  return h("section.box.chart", null, h("header", null, h("h2", null, title), h("span.muted", null, remark)), content);
}

/** @param {Record<Status, number>} counts */
function byStatus(counts) {
  const statuses = /** @type {Status[]} */ (Object.keys(STATUSES));
  const planned = counts.TODO + counts.IN_PROGRESS + counts.DONE;
  const share = (/** @type {Status} */ status) =>
    !!counts[status] &&
    h("span", { key: status, class: `icon-${status.toLowerCase()}`, style: { "flex-grow": String(counts[status]) } });
  const figure = (/** @type {Status} */ status) =>
    link(
      "figure",
      listOf({ status }),
      null,
      h("span.line", null, statusIcon(status), STATUSES[status]),
      h("b", null, number(counts[status])),
    );
  return chart(
    "Tasks by status",
    planned > 0 && `${Math.floor((100 * counts.DONE) / planned)}% done`,
    h("div.shares", { "aria-hidden": "true" }, statuses.map(share)),
    h("div.figures", null, statuses.map(figure)),
  );
}

/**
 * The next round number, with a whole number at its half.
 * @param {number} value
 */
function axisTop(value) {
  const unit = 10 ** Math.floor(Math.log10(Math.max(value, 1)));
  return [1, 2, 4, 6, 8, 10].map((step) => step * unit).find((top) => top >= Math.max(value, 2)) ?? value;
}

/** @param {DayCount[]} days */
function finished(days) {
  const top = axisTop(Math.max(...days.map(({ count }) => count)));
  const lastWeek = days.slice(-7).map(({ count }) => count);
  const bar = (/** @type {DayCount} */ { date, count }, /** @type {number} */ index) =>
    h(
      "li",
      {
        key: date,
        style: { "--share": String(count / top) },
        "data-tick": (days.length - 1 - index) % 7 === 0 && day(date),
      },
      h("span.tip", null, `${day(date)}: ${capped(count)}`),
    );
  return chart(
    "Finished per day",
    `${capped(...lastWeek)} in the last 7 days`,
    h(
      "div.plot",
      null,
      h(
        "div.axis",
        { "aria-hidden": "true" },
        [top, top / 2, 0].map((value) => h("span", null, number(value))),
      ),
      h("ol.bars", null, days.map(bar)),
    ),
  );
}

/** @param {Overdue} overdue */
function late({ week, month, older, tasks }) {
  const total = week + month + older;
  if (!total) return chart("Overdue", null, h("p.muted", null, "Nothing is overdue."));
  const band = (/** @type {[string, number]} */ [name, count]) => [
    h("dt.muted", null, name),
    h("dd", { style: { "--share": String(count / total) } }, capped(count)),
  ];
  return chart(
    "Overdue",
    link("more", listOf({ show: "overdue" }), null, `See all ${capped(week, month, older)}`),
    h("dl.bands", null, Object.entries({ "Up to a week": week, "Up to 30 days": month, Longer: older }).map(band)),
    h(
      "ul.rows",
      null,
      tasks.map((card) => taskRow(card)),
    ),
  );
}

/** @type {import("./index.js").View} */
export const insightsView = {
  title: "Insights",
  icon: "insights",
  key: "n",
  load: () => loadBoard({ view: "charts", limit: 6 }),
  draw: ({ counts, finishedPerDay = [], overdue }) =>
    h("div.page.wide.stack", null, byStatus(counts), finished(finishedPerDay), overdue && late(overdue)),
};
