// A picture of what a task waits for, and what waits for it. Work flows from left to right.

import { h } from "../lib/dom.js";
import { STATUSES, isOpen } from "../lib/format.js";
import { statusIcon } from "../lib/icons.js";
import { taskLink, taskNumber } from "../lib/parts.js";

const NODE = { width: 128, height: 66 };
const GAP = { across: 28, down: 10 };

/**
 * @param {number} id the task in the middle
 * @param {Links} links
 */
export function dependencyGraph(id, { levels, edges, isCut }) {
  const tallest = Math.max(...levels.map((level) => level.length));
  const [stepAcross, stepDown] = [NODE.width + GAP.across, NODE.height + GAP.down];
  const [width, height] = [levels.length * stepAcross - GAP.across, tallest * stepDown - GAP.down];
  const placed = levels.flatMap((level, column) =>
    level.map((card, row) => ({ card, x: column * stepAcross, y: (row + (tallest - level.length) / 2) * stepDown })),
  );
  const nodes = new Map(placed.map((node) => [node.card.id, node]));

  /** @param {[number, number]} edge */
  function arrow([blocker, blocked]) {
    const [from, to] = [nodes.get(blocker), nodes.get(blocked)];
    if (!from || !to) return null;
    const [x1, y1, x2, y2] = [from.x + NODE.width, from.y + NODE.height / 2, to.x - 2, to.y + NODE.height / 2];
    const curve = `M${x1} ${y1}C${x1 + GAP.across / 2} ${y1} ${x2 - GAP.across / 2} ${y2} ${x2} ${y2}`;
    return h("path", { class: isOpen(from.card.status) && "holds", d: `${curve}m-4 -4l4 4l-4 4` });
  }

  /** @param {(typeof placed)[number]} node */
  function box({ card, x, y }) {
    const style = { left: `${x}px`, top: `${y}px`, width: `${NODE.width}px`, height: `${NODE.height}px` };
    const own = nodes.get(id)?.x ?? 0;
    const relation = x !== own && h("span.unseen", null, x < own ? "Comes before: " : "Comes after: ");
    return taskLink(
      "node",
      card.id,
      { style, title: card.title, "aria-current": card.id === id && "true" },
      relation,
      h("span.line", null, statusIcon(card.status, STATUSES[card.status]), taskNumber(card.id)),
      h("bdi", null, card.title),
    );
  }

  /** @param {HTMLElement} frame */
  function centre(frame) {
    frame.scrollLeft = (nodes.get(id)?.x ?? 0) + (NODE.width - frame.clientWidth) / 2;
  }

  const lines = h("svg", { width, height, "aria-hidden": "true" }, edges.map(arrow));
  return [
    h(
      "div.graph",
      { mount: centre },
      h("div", { style: { width: `${width}px`, height: `${height}px` } }, lines, placed.map(box)),
    ),
    isCut && h("p.muted.small", null, "There are more links than fit in the picture."),
  ];
}
