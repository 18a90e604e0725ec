// Numbers, dates and words as people read them.

/** @type {Record<Status, string>} */
export const STATUSES = { TODO: "To do", IN_PROGRESS: "In progress", DONE: "Done", CANCELLED: "Cancelled" };
/** @type {Record<Priority, string>} */
export const PRIORITIES = { URGENT: "Urgent", HIGH: "High", MEDIUM: "Medium", LOW: "Low" };

const numbers = new Intl.NumberFormat();
const moments = new Intl.DateTimeFormat(undefined, { dateStyle: "medium", timeStyle: "short" });
// A due date is a calendar day: it is parsed as UTC and shown as UTC, so that no time zone moves it.
const days = new Intl.DateTimeFormat(undefined, { month: "short", day: "numeric", timeZone: "UTC" });
const farDays = new Intl.DateTimeFormat(undefined, { dateStyle: "medium", timeZone: "UTC" });

/** A date this close to today needs no year. */
const NEAR_MS = 150 * 86_400_000;

const clock = { today: "", aheadMs: 0 };

/**
 * Follows the server's calendar and clock, whatever this device's say.
 * @param {Board} board
 */
export function setClock(board) {
  clock.today = board.today;
  clock.aheadMs = Date.parse(board.now) - Date.now();
}

/** @param {number} count */
export function number(count) {
  return numbers.format(count);
}

/**
 * The sum of counts that the server may each have stopped early.
 * @param {...number} counts
 */
export function capped(...counts) {
  const cap = 10_000;
  const sum = counts.reduce((total, count) => total + Math.min(count, cap), 0);
  return `${number(sum)}${counts.some((count) => count > cap) ? "+" : ""}`;
}

/**
 * @param {number} count
 * @param {string} noun
 */
export function counted(count, noun) {
  return `${number(count)} ${noun}${count === 1 ? "" : "s"}`;
}

/** @param {string} date as YYYY-MM-DD */
export function day(date) {
  if (date === clock.today) return "Today";
  const isNear = Math.abs(Date.parse(date) - Date.parse(clock.today)) < NEAR_MS;
  return (isNear ? days : farDays).format(new Date(date));
}

/** @param {{ status: Status, dueDate?: string | null }} task */
export function isOverdue({ status, dueDate }) {
  return isOpen(status) && !!dueDate && dueDate < clock.today;
}

/** @param {Status} status */
export function isOpen(status) {
  return status === "TODO" || status === "IN_PROGRESS";
}

/** @param {string} time */
export function moment(time) {
  return moments.format(new Date(time));
}

/** @param {number} milliseconds */
export function duration(milliseconds) {
  if (milliseconds < 1000) return `${Math.round(milliseconds)} ms`;
  return milliseconds < 60_000 ? `${(milliseconds / 1000).toFixed(1)} s` : `${Math.round(milliseconds / 60_000)} min`;
}

/**
 * The time since then: `<1m`, `12m`, `3h 5m`, `4d`.
 * @param {string} time
 */
export function age(time) {
  const minutes = Math.floor((Date.now() + clock.aheadMs - Date.parse(time)) / 60_000);
  if (minutes < 1) return "<1m";
  if (minutes < 60) return `${minutes}m`;
  const hours = Math.floor(minutes / 60);
  if (hours >= 24) return `${number(Math.floor(hours / 24))}d`;
  return hours < 10 && minutes % 60 ? `${hours}h ${minutes % 60}m` : `${hours}h`;
}

/** @param {string} time */
export function ago(time) {
  const elapsed = age(time);
  return elapsed === "<1m" ? "just now" : `${elapsed.split(" ")[0]} ago`;
}

/** @param {unknown} error */
export function messageOf(error) {
  return error instanceof Error ? error.message : String(error);
}
