// Step charts in SVG. Each is drawn in a square of SIZE, which the page stretches.

/**
 * It stands until the next one, or until now.
 * @typedef {[secondsAgo: number, value: number | null, state: string]} Point
 */

const SIZE = 1000;

/**
 * The points of the last `span` seconds.
 * @param {Point[]} points
 * @param {number} span
 * @returns {Point[]}
 */
export function within(points, span) {
  const first = points.findLastIndex(([secondsAgo]) => secondsAgo >= span);
  return points.slice(Math.max(first, 0)).map(([ago, value, state]) => [Math.min(ago, span), value, state]);
}

/**
 * @param {Point[]} points
 * @param {number} secondsAgo
 */
export function standingAt(points, secondsAgo) {
  return points.findLast(([since]) => since >= secondsAgo);
}

/** @param {Point[]} points */
export function peakOf(points) {
  return Math.max(0, ...points.flatMap(([, value]) => value ?? []));
}

/**
 * @param {string} part its class
 * @param {string} outline
 * @param {string} state
 */
function path(part, outline, state = "") {
  const element = document.createElementNS("http://www.w3.org/2000/svg", "path");
  if (state !== "") element.dataset.state = state;
  element.classList.add(part);
  element.setAttribute("d", outline);
  return element;
}

/**
 * Each point has its state's colour. A failure is a band, never a line at zero, and an idle time is a gap.
 * @param {Point[]} points
 * @param {number} top the value at the upper edge
 * @param {number} span in seconds
 */
export function steps(points, top, span) {
  /** @type {Record<string, {line: string, area: string}>} */
  const shapes = {};
  /** @param {number} value */
  const y = (value) => SIZE * (1 - Math.max(value, 0) / (top || 1));
  points.forEach(([secondsAgo, value, state], index) => {
    if (value === null && state !== "failing") return;
    const left = x(secondsAgo, span);
    const right = x(points[index + 1]?.[0] ?? 0, span);
    const height = value === null || state === "failing" ? 0 : y(value);
    shapes[state] ??= { line: "", area: "" };
    shapes[state].area += `M${left} ${SIZE}V${height}H${right}V${SIZE}Z`;
    if (value !== null) shapes[state].line += `M${left} ${y(points[index - 1]?.[1] ?? value)}V${y(value)}H${right}`;
  });
  return Object.entries(shapes).flatMap(([state, parts]) =>
    Object.entries(parts)
      .filter(([, outline]) => outline !== "")
      .map(([part, outline]) => path(part, outline, state)),
  );
}

/**
 * A line across, at a share of the height.
 * @param {number} share
 */
export function level(share) {
  return path("level", `M0 ${SIZE * (1 - share)}H${SIZE}`);
}

/**
 * A line down at each of these times.
 * @param {string} part its class
 * @param {number[]} times in seconds ago
 * @param {number} span
 */
export function marks(part, times, span) {
  return path(part, times.map((secondsAgo) => `M${x(secondsAgo, span)} 0V${SIZE}`).join(""));
}

/**
 * @param {number} secondsAgo
 * @param {number} span
 */
function x(secondsAgo, span) {
  return SIZE * (1 - secondsAgo / span);
}
