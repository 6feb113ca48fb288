// What the graph and the timeline share: moving along an axis, and its ticks.

/**
 * Drags, and the keys that do the same. `move` gets pixels to the right, and `pick` a click's place.
 * @param {HTMLElement} canvas
 * @param {{move: (pixels: number, isLast: boolean) => void, zoom: (factor: number) => void,
 *   point: (x: number, y: number) => void, pick?: (x: number) => void, step: (by: number) => void}} acts
 * @returns {void}
 */
export function steer(canvas, acts) {
  /** @type {number | undefined} */
  let start;
  canvas.addEventListener("pointerdown", (event) => {
    if (event.button !== 0 || (event.target instanceof Element && event.target.closest("a"))) return;
    start = event.clientX;
    canvas.setPointerCapture(event.pointerId);
  });
  canvas.addEventListener("pointermove", (event) => {
    const box = canvas.getBoundingClientRect();
    if (start === undefined) acts.point(event.clientX - box.left, event.clientY - box.top);
    else if (Math.abs(event.clientX - start) > 3) acts.move(event.clientX - start, false);
  });
  for (const ending of /** @type {const} */ (["pointerup", "pointercancel"])) {
    canvas.addEventListener(ending, (event) => {
      if (start === undefined) return;
      const pixels = ending === "pointerup" ? event.clientX - start : 0;
      start = undefined;
      if (ending === "pointercancel" || Math.abs(pixels) > 3) acts.move(pixels, true);
      else acts.pick?.(event.clientX - canvas.getBoundingClientRect().left);
    });
  }
  canvas.addEventListener("keydown", (event) => {
    const by = { ArrowLeft: -1, ArrowRight: 1, PageUp: -12, PageDown: 12 }[event.key];
    const factor = { "+": 0.5, "=": 0.5, "-": 2 }[event.key];
    if (event.ctrlKey || event.altKey || event.metaKey || !(by || factor)) return;
    event.preventDefault();
    if (by) acts.step(by);
    if (factor) acts.zoom(factor);
  });
}

/** A round length of which about `count` fit. @param {number} length @param {number} count @returns {number} */
export function roundStep(length, count) {
  const power = 10 ** Math.floor(Math.log10(length / count));
  return power * ([1, 2, 5].find((factor) => power * factor >= length / count) ?? 10);
}
