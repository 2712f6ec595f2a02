// Polls the server, and keeps the page and the address bar in step with it.

import { fillHpa, fillMetric } from "./lists.js";
import { showStories } from "./story.js";
import { clock, find, number, repeat, write } from "./text.js";

/**
 * The data of hpas.json or of status.json.
 * @typedef {object} Status
 * @property {string} version
 * @property {string} certificateExpiry
 * @property {string[]} failedReloads
 * @property {boolean} standby
 * @property {"current" | "stale" | "off"} watch
 * @property {number} now
 * @property {Record<string, number>} counts
 * @property {number} page
 * @property {number} pages
 * @property {number} [configured]
 * @property {import("./lists.js").Metric[]} [metrics]
 * @property {number} [watched]
 * @property {import("./lists.js").Hpa[]} [hpas]
 * @property {import("./story.js").Story[]} [stories]
 */

const POLL_MILLISECONDS = 2000;
const TIMEOUT_MILLISECONDS = 5000;
const STANDBY = `This replica is on standby: no HPA has asked it in the last 2 minutes. It shows what the HPAs' own
status says. The replica that answers them has the values and their states.`;
const STALE_WATCH = "The HPAs cannot be watched just now, so their replicas may be out of date. The log says why.";

const filter = find("#filter", HTMLInputElement);
const pause = find("#pause", HTMLInputElement);
const span = find("#span", HTMLSelectElement);
const cursor = find("#cursor", HTMLInputElement);
const states = [...find("#states", HTMLElement).querySelectorAll("input")];

const linked = new URLSearchParams(location.search);
const chosenHpas = linked.get("hpa") ?? "";
/** Empty for the HPAs if there are any, and else the metrics. */
const chosenView = chosenHpas === "" ? (linked.get("view") ?? "") : "hpas";
let view = chosenView === "metrics" ? "metrics" : "hpas";
let page = Math.max(1, Number.parseInt(linked.get("page")?.slice(0, 6) ?? "", 10) || 1);
let request = new AbortController();
/** @type {Status | undefined} */
let shown;
let timer = 0;

/** @param {Status} status */
function whyEmpty(status) {
  if (view === "metrics") return status.configured === 0 ? "No metric is configured." : "No metric matches.";
  if (status.watched !== 0) return "No HPA matches.";
  if (status.watch === "off") return "The HPAs are not watched: there is no cluster, or no right to watch them.";
  return "No HPA reads an external or a custom metric.";
}

/** @param {Status} status */
function show(status) {
  shown = status;
  const { hpas = [], metrics = [], stories = [] } = status;
  document.body.dataset.view = chosenHpas === "" ? view : "story";
  for (const name of ["hpas", "metrics"]) find(`#to-${name}`, Element).ariaCurrent = name === view ? "page" : null;
  repeat(find("#hpas", Element), "#hpa", hpas, fillHpa);
  repeat(find("#metrics", Element), "#metric", metrics, fillMetric);
  redrawStories();

  const total = Object.values(status.counts).reduce((sum, count) => sum + count, 0);
  for (const { value } of states) {
    write({ [`[value="${value}"] + b`]: number(value === "" ? total : (status.counts[value] ?? 0)) });
  }
  page = status.page;
  find("#pages", HTMLElement).hidden = status.pages === 1;
  // Not `disabled`, which would drop the keyboard's focus on the last page.
  find("#previous", Element).ariaDisabled = String(page === 1);
  find("#next", Element).ariaDisabled = String(page === status.pages);
  const refused = status.failedReloads.map((what) => `The new ${what} was refused, and the old one is in force.`);
  write({
    "#server": `${status.version} · certificate valid until ${status.certificateExpiry}`,
    "#reloads": refused.length > 0 ? `${refused.join(" ")} The log says why.` : "",
    "#standby": status.standby ? STANDBY : "",
    "#watch": status.watch === "stale" ? STALE_WATCH : "",
    "#unknown": chosenHpas !== "" && stories.length === 0 ? `No HPA ${chosenHpas} is known here.` : "",
    "#empty": hpas.length + metrics.length > 0 ? "" : whyEmpty(status),
    "#position": `Page ${page} of ${status.pages}`,
    "#lost": "",
  });
  markPause();
}

function redrawStories() {
  const stories = shown?.stories ?? [];
  find("#telling", HTMLElement).hidden = stories.length === 0;
  showStories(stories, shown?.now ?? 0, Number(span.value), cursor.valueAsNumber);
}

function age() {
  return shown === undefined ? "" : ` These figures are from ${clock(shown.now)}.`;
}

function markPause() {
  write({ "#paused": pause.checked ? `Paused.${age()}` : "" });
}

/** The query that selects what is shown, both in the address bar and from the server. */
function query() {
  const state = states.find((input) => input.checked)?.value ?? "";
  const choices = { view: chosenView, hpa: chosenHpas, filter: filter.value, state, page: page > 1 ? `${page}` : "" };
  return new URLSearchParams(Object.entries(choices).filter(([, value]) => value !== "")).toString();
}

/**
 * @param {AbortSignal} signal
 * @returns {Promise<Status>}
 */
async function load(signal) {
  const response = await fetch(`${view === "hpas" ? "hpas" : "status"}.json?${query()}`, { signal });
  if (!response.ok) throw new Error(`status ${response.status}`);
  /** @type {Status} */
  const status = await response.json();
  if (status.watched === 0 && chosenView === "" && shown === undefined) {
    view = "metrics";
    return load(signal);
  }
  return status;
}

async function refresh() {
  clearTimeout(timer);
  request.abort();
  request = new AbortController();
  const superseded = request.signal;
  try {
    show(await load(AbortSignal.any([superseded, AbortSignal.timeout(TIMEOUT_MILLISECONDS)])));
  } catch {
    if (superseded.aborted) return;
    write({ "#lost": `Lost contact with tidegauge; still trying.${age()}` });
  }
  timer = setTimeout(poll, POLL_MILLISECONDS);
}

function poll() {
  markPause();
  if (!pause.checked && !document.hidden) refresh();
}

/** @param {number} wanted */
function turnTo(wanted) {
  page = Math.max(1, wanted);
  history.replaceState(null, "", query() === "" ? location.pathname : `?${query()}`);
  refresh();
}

/** @param {number} step */
function turnPage(step) {
  if (page + step < 1 || page + step > (shown?.pages ?? 1)) return;
  turnTo(page + step);
  find("#list", HTMLElement).focus({ preventScroll: true });
  scrollTo(0, 0);
}

/** @param {PointerEvent} event */
function followPointer(event) {
  const box = event.target instanceof Element ? event.target.closest(".charts")?.getBoundingClientRect() : undefined;
  cursor.valueAsNumber = box === undefined ? 1 : (event.clientX - box.left) / box.width;
  redrawStories();
}

filter.value = linked.get("filter") ?? "";
for (const input of states) input.checked = input.value === (linked.get("state") ?? "");
find("search", Element).addEventListener("input", () => turnTo(1));
find("#previous", Element).addEventListener("click", () => turnPage(-1));
find("#next", Element).addEventListener("click", () => turnPage(1));
find("#axis", Element).addEventListener("input", redrawStories);
find("#stories", HTMLElement).addEventListener("pointermove", followPointer);
pause.addEventListener("change", poll);
document.addEventListener("visibilitychange", poll);
document.addEventListener("keydown", (event) => {
  if (event.key !== "/" || event.target === filter || event.ctrlKey || event.metaKey) return;
  event.preventDefault();
  filter.focus();
});
refresh();
