// The whole story of one HPA, or of two side by side: its sums, its charts on one time axis, and its log.

import { level, marks, peakOf, standingAt, steps, within } from "./chart.js";
import { clock, compact, duration, find, NOTHING, number, repeat, write } from "./text.js";

/**
 * @typedef {import("./chart.js").Point} Point
 * @typedef {{ago: number, state: string | null, title: string, text: string}} Entry
 *
 * @typedef {object} Details
 * @property {Point[][]} metricPoints
 * @property {{goal: number, points: Point[]} | null} wait
 * @property {string[]} learned
 * @property {Entry[]} log
 *
 * @typedef {import("./lists.js").Hpa & Details} Story
 *
 * @typedef {object} Axis What all charts on the page share, so that they can be compared.
 * @property {number} now in Unix time
 * @property {number} span in seconds
 * @property {number} cursor the time that is read out, in seconds ago
 * @property {number} mostReplicas
 * @property {number} longestWait
 *
 * @typedef {object} Chart
 * @property {"replicas" | "wait" | "metric"} kind
 * @property {string} title
 * @property {Point[]} points
 * @property {number} top
 * @property {SVGElement[]} extras
 */

const SHORTEST_SPAN = 60;

/**
 * @param {Story[]} stories
 * @param {number} now in Unix time
 * @param {number} longestSpan in seconds
 * @param {number} position that of the cursor, from 0 at the left to 1 at the present
 */
export function showStories(stories, now, longestSpan, position) {
  const starts = stories.flatMap((story) => [story.replicaPoints, ...story.metricPoints]).map((points) => points[0]);
  const span = Math.min(longestSpan, Math.max(SHORTEST_SPAN, ...starts.map((point) => point?.[0] ?? 0)));
  const waits = stories.flatMap(({ wait }) => (wait === null ? [] : [wait.goal, peakOf(within(wait.points, span))]));
  const axis = {
    now,
    span,
    cursor: Math.round(span * (1 - position)),
    mostReplicas: Math.max(...stories.map((story) => peakOf(within(story.replicaPoints, span)))),
    longestWait: Math.max(0, ...waits),
  };
  const reading = axis.cursor === 0 ? "now" : clock(now - axis.cursor);
  write({ "#reading": reading });
  find("#cursor", Element).ariaValueText = reading;
  repeat(find("#stories", Element), "#story", stories, (article, story) => fill(article, story, axis));
}

/**
 * @param {HTMLElement} article
 * @param {Story} story
 * @param {Axis} axis
 */
function fill(article, story, axis) {
  const id = `${story.namespace}/${story.name}`;
  article.dataset.story = id;
  article.dataset.state = story.state;
  const count = story.replicas === null ? "has not been synced yet" : `is at ${number(story.replicas)}`;
  const texts = {
    h2: id,
    ".state": story.state,
    ".origin": `${story.target} ${count}, and may have ${story.minReplicas} to ${story.maxReplicas} replicas.`,
    ".hold": story.hold ?? (story.replicas === null ? "" : "Nothing holds it back."),
    ".start": clock(axis.now - axis.span),
    ".middle": clock(axis.now - Math.round(axis.span / 2)),
    ".end": clock(axis.now),
  };
  write(texts, article);
  repeat(find(".sums", Element, article), "#sum", story.metrics, (item, metric) => {
    item.dataset.state = metric.state;
    write({ code: metric.label, span: metric.sum ?? "", p: metric.cause ?? "" }, item);
  });
  repeat(find(".charts", Element, article), "#chart", charts(story, axis), (figure, chart) =>
    draw(figure, chart, axis),
  );
  repeat(find(".learned ul", Element, article), "#line", story.learned, (item, line) => write({ span: line }, item));
  repeat(find(".log", Element, article), "#entry", story.log, (item, entry) => {
    item.dataset.state = entry.state ?? "rescale";
    write({ time: clock(axis.now - entry.ago), b: entry.title, span: entry.text }, item);
  });
}

/**
 * @param {Story} story
 * @param {Axis} axis
 * @returns {Chart[]}
 */
function charts(story, { span, mostReplicas, longestWait }) {
  const rescales = story.log.filter(({ state, ago }) => state === null && ago < span).map(({ ago }) => ago);
  const replicas = within(story.replicaPoints, span);
  const extras = [marks("rescales", rescales, span)];
  /** @type {Chart[]} */
  const all = [{ kind: "replicas", title: "Replicas", points: replicas, top: mostReplicas, extras }];
  if (story.wait !== null) {
    const title = `Wait, against a goal of ${duration(story.wait.goal)}`;
    const goal = level(story.wait.goal / longestWait);
    all.push({ kind: "wait", title, points: within(story.wait.points, span), top: longestWait, extras: [goal] });
  }
  story.metrics.forEach((metric, index) => {
    const points = within(story.metricPoints[index] ?? [], span);
    all.push({ kind: "metric", title: metric.label, points, top: peakOf(points), extras: [] });
  });
  return all;
}

/**
 * @param {HTMLElement} figure
 * @param {Chart} chart
 * @param {Axis} axis
 */
function draw(figure, { kind, title, points, top, extras }, { span, cursor }) {
  figure.dataset.chart = kind;
  const [, value, state] = standingAt(points, cursor) ?? [0, null, "idle"];
  const peak = peakOf(points);
  const peakText = kind === "wait" ? duration(peak) : compact.format(peak);
  let reading = kind === "wait" ? duration(value) : number(value);
  if (state !== "fresh" && state !== "idle") reading = reading === NOTHING ? state : `${reading} ${state}`;
  const hasValues = points.some(([, each]) => each !== null);
  write({ ".title": title, ".peak": hasValues ? `peak ${peakText}` : "", ".reading": reading }, figure);
  find(".reading", HTMLElement, figure).dataset.state = state;
  const pointer = marks("cursor", cursor > 0 ? [cursor] : [], span);
  find("svg", SVGElement, figure).replaceChildren(...extras, ...steps(points, top, span), pointer);
}
