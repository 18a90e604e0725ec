// Changing a task's status, from wherever it is shown.

import { confirmed } from "../lib/dialog.js";
import { STATUSES, counted } from "../lib/format.js";
import { host, update } from "../lib/host.js";
import { toast } from "../lib/toast.js";

/**
 * Moves that the server has yet to confirm, which the board shows as made.
 * @type {Map<number, Status>}
 */
export const moving = new Map();

/**
 * Asks first if an agent holds the task, as a claim cannot be given back.
 * @param {Card} card
 * @param {string} question
 * @param {string} verb
 */
export async function mayEndClaim({ holder }, question, verb) {
  const consequence = "is working on it. Its claim ends, and its result will be refused.";
  return !holder || confirmed(question, `${holder.agent} ${consequence}`, verb);
}

/**
 * @param {Card} card
 * @param {Status} status
 */
export async function move(card, status) {
  const { id, holder } = card;
  if (status === card.status || moving.has(id) || !(await mayEndClaim(card, `Take #${id} back?`, "Take back"))) return;
  moving.set(id, status);
  host.draw();
  // The version keeps a move from ending a claim that was made a moment ago, unseen.
  const result = await update(id, { status, expectedVersion: card.version });
  moving.delete(id);
  host.draw();
  if (!result) return;
  const unblocked = result.unblocked.filter((/** @type {number} */ other) => other !== id).length;
  const effect = unblocked ? `, which unblocked ${counted(result.unblockedCount ?? unblocked, "task")}` : "";
  // Neither a claim nor a question comes back with the old status.
  const isReversible = !holder && card.state !== "needsInput";
  const undo = { label: "Undo", run: () => update(id, { status: card.status, expectedVersion: card.version + 1 }) };
  toast(`Moved #${id} to ${STATUSES[status]}${effect}`, { action: isReversible ? undo : undefined });
}
