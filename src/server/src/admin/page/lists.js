// The rows of the two lists: HPAs and metrics.

import { peakOf, steps } from "./chart.js";
import { compact, duration, find, NOTHING, number, repeat, write } from "./text.js";

/**
 * @typedef {import("./chart.js").Point} Point
 *
 * @typedef {object} HpaMetric
 * @property {string} label
 * @property {string} state
 * @property {number | null} value
 * @property {string | null} sum
 * @property {string | null} cause
 *
 * @typedef {object} Hpa
 * @property {string} namespace
 * @property {string} name
 * @property {string} target
 * @property {string} state
 * @property {string | null} cause
 * @property {string | null} hold
 * @property {number | null} replicas
 * @property {number} minReplicas
 * @property {number} maxReplicas
 * @property {Point[]} replicaPoints
 * @property {HpaMetric[]} metrics
 *
 * @typedef {object} Question
 * @property {string | null} namespace
 * @property {string | null} hpa
 * @property {string} selector
 * @property {string} state
 * @property {number | null} value
 *
 * @typedef {object} Metric
 * @property {string} name
 * @property {string | null} source
 * @property {string} kind
 * @property {string} state
 * @property {number | null} value
 * @property {number | null} age
 * @property {number | null} latency
 * @property {string | null} lastError
 * @property {number | null} lastErrorAge
 * @property {string[]} askers
 * @property {number} askerCount
 * @property {Point[]} points
 * @property {Question[]} questions
 * @property {number} questionCount
 */

/** Two HPA syncs. An error older than this belongs to the past. */
const CURRENT_SECONDS = 30;
const SHOWN_ASKERS = 2;

/**
 * @param {HTMLElement} row
 * @param {Point[]} points
 */
function drawRecent(row, points) {
  const peak = peakOf(points);
  const span = Math.max(1, points[0]?.[0] ?? 0);
  const texts = {
    ".peak": points.some(([, value]) => value !== null) ? `peak ${compact.format(peak)}` : "",
    ".span": points.length > 0 ? `in ${duration(span)}` : "",
  };
  write(texts, row);
  find("svg", SVGElement, row).replaceChildren(...steps(points, peak, span));
}

/**
 * @param {HTMLElement} row
 * @param {Hpa} hpa
 */
export function fillHpa(row, hpa) {
  const id = `${hpa.namespace}/${hpa.name}`;
  row.dataset.hpa = id;
  row.dataset.state = hpa.state;
  row.classList.add("troubled");
  find("a", HTMLAnchorElement, row).href = `?${new URLSearchParams({ hpa: id })}`;
  const texts = {
    ".name": id,
    ".origin": hpa.target,
    ".state": hpa.state,
    ".value": number(hpa.replicas),
    ".bounds": `${hpa.minReplicas} to ${hpa.maxReplicas}`,
    ".hold": hpa.cause === null ? (hpa.hold ?? "") : "",
    ".error": hpa.cause ?? "",
  };
  write(texts, row);
  repeat(find(".sums", Element, row), "#sum", hpa.metrics, (item, metric) => {
    write({ code: metric.label, span: metric.sum ?? metric.state }, item);
  });
  drawRecent(row, hpa.replicaPoints);
}

/**
 * @param {HTMLElement} row
 * @param {Metric} metric
 */
export function fillMetric(row, metric) {
  const errorAge = metric.lastErrorAge ?? 0;
  row.classList.toggle("troubled", errorAge < CURRENT_SECONDS && metric.state !== "fresh");
  row.dataset.name = metric.name;
  row.dataset.state = metric.state;
  const otherAskers = metric.askerCount - SHOWN_ASKERS;
  const askers = metric.askers.slice(0, SHOWN_ASKERS).join(", ");
  // One question with no selector would only repeat the row.
  const isPlain = metric.questionCount === 1 && metric.questions[0]?.selector === "";
  const otherQuestions = metric.questionCount - metric.questions.length;
  const texts = {
    ".name": metric.name,
    ".origin": metric.source === null ? metric.kind : `${metric.source} · ${metric.kind}`,
    ".state": metric.state,
    ".value": number(metric.value),
    ".age": duration(metric.age),
    ".latency": duration(metric.latency),
    ".askers": otherAskers > 0 ? `${askers} and ${number(otherAskers)} more` : askers || NOTHING,
    ".more": otherQuestions > 0 ? `and ${number(otherQuestions)} more` : "",
    ".when": errorAge < 3 ? "Last error:" : `Last error, ${duration(errorAge)} ago:`,
    ".error": metric.lastError?.replace(`${metric.name}: `, "") ?? "",
  };
  write(texts, row);
  repeat(find(".questions ul", Element, row), "#question", isPlain ? [] : metric.questions, fillQuestion);
  drawRecent(row, metric.points);
}

/**
 * @param {HTMLElement} item
 * @param {Question} question
 */
function fillQuestion(item, question) {
  item.dataset.state = question.state;
  const asker = [question.namespace, question.hpa].filter((part) => part !== null).join("/");
  const value = question.value === null ? "" : ` ${number(question.value)}`;
  write({ span: `${asker} ${question.selector}`.trim(), b: `${question.state}${value}` }, item);
}
