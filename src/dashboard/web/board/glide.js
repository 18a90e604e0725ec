// Lets cards slide to their new places, so that the eye can follow what agents do.

const TIMING = { duration: 240, easing: "cubic-bezier(.2, .8, .2, 1)" };
/** When more than this changes at once, as in an import, motion would only be noise. */
const MOST_ARRIVALS = 4;

/** Each card's column, and its place there, which neither scrolling nor a running animation changes. */
function places() {
  const cards = /** @type {NodeListOf<HTMLElement>} */ (document.querySelectorAll("[data-glide]"));
  return new Map([...cards].map((element) => [element.dataset.glide, { element, top: element.offsetTop }]));
}

/** @param {() => void} draw */
export function gliding(draw) {
  if (document.hidden || matchMedia("(prefers-reduced-motion: reduce)").matches) return draw();
  const before = places();
  draw();
  const after = [...places()];
  const arrivals = after.filter(([id, { element }]) => before.get(id)?.element !== element);
  if (!before.size || arrivals.length > MOST_ARRIVALS) return;
  for (const [id, { element, top }] of after) {
    if (Math.abs(top - (element.offsetParent?.scrollTop ?? 0)) > innerHeight) continue;
    const old = before.get(id);
    if (old?.element !== element) element.animate({ opacity: [0, 1], scale: [0.96, 1] }, TIMING);
    else if (old.top !== top) element.animate({ translate: [`0 ${old.top - top}px`, "0 0"] }, TIMING);
  }
}
