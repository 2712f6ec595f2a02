// Polls status.json and keeps the table in step with it. Text from the server only ever becomes textContent.

/**
 * @typedef {[secondsAgo: number, value: number | null, state: string]} Point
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
 * @property {Point[]} points
 *
 * @typedef {object} Status
 * @property {string} version
 * @property {string} certificateExpiry
 * @property {string[]} failedReloads
 * @property {number} configured
 * @property {Record<string, number>} counts
 * @property {number} page
 * @property {number} pages
 * @property {Metric[]} metrics
 */

const POLL_MILLISECONDS = 2000;
const TIMEOUT_MILLISECONDS = 5000;
/** Two HPA syncs. An answer or an error older than this belongs to the past. */
const CURRENT_SECONDS = 30;
const CHART = { width: 200, height: 36 };
const NOTHING = "–";
const exact = new Intl.NumberFormat("en", {
  maximumSignificantDigits: 6,
  roundingPriority: "morePrecision",
  maximumFractionDigits: 0,
});
const compact = new Intl.NumberFormat("en", { notation: "compact", maximumSignificantDigits: 3 });

const filter = find("#filter", HTMLInputElement);
const pause = find("#pause", HTMLInputElement);
const table = find("#metrics", HTMLTableElement);
const states = [...find("#states", HTMLElement).querySelectorAll("input")];

const linked = new URLSearchParams(location.search);
let page = Math.max(1, Number.parseInt(linked.get("page")?.slice(0, 6) ?? "", 10) || 1);
let request = new AbortController();
let lastSeen = "";
let timer = 0;

/**
 * @template {Element} T
 * @param {string} selector
 * @param {new () => T} type
 * @param {ParentNode} within
 * @returns {T}
 */
function find(selector, type, within = document) {
  const element = within.querySelector(selector);
  if (!(element instanceof type)) throw new Error(`the page has no ${selector}`);
  return element;
}

/**
 * Leaves equal text alone, so that a selection survives and a screen reader does not repeat itself.
 * @param {Record<string, string>} texts by selector
 * @param {ParentNode} within
 */
function write(texts, within = document) {
  for (const [selector, text] of Object.entries(texts)) {
    const element = find(selector, Element, within);
    if (element.textContent !== text) element.textContent = text;
  }
}

/** @param {number | null} seconds */
function duration(seconds) {
  if (seconds === null) return NOTHING;
  if (seconds < 0.001) return "<1 ms";
  if (seconds < 1) return `${Math.round(seconds * 1000)} ms`;
  if (seconds < 120) return `${seconds.toFixed(seconds < 10 ? 1 : 0)} s`;
  return seconds < 7200 ? `${Math.round(seconds / 60)} min` : `${Math.round(seconds / 3600)} h`;
}

/**
 * Each answer stands until the next or until it is old, in its state's colour.
 * A failure is a band, never a line at zero.
 * @param {Point[]} points
 * @param {number} peak
 * @param {number} span in seconds
 */
function chart(points, peak, span) {
  /** @type {Record<string, {line: string, area: string}>} */
  const shapes = {};
  /** @param {number} secondsAgo */
  const x = (secondsAgo) => CHART.width * (1 - secondsAgo / span);
  /** @param {number} value */
  const y = (value) => CHART.height * (1 - Math.max(value, 0) / (peak || 1));
  points.forEach(([secondsAgo, value, state], index) => {
    const [left, right] = [x(secondsAgo), x(Math.max(points[index + 1]?.[0] ?? 0, secondsAgo - CURRENT_SECONDS))];
    shapes[state] ??= { line: "", area: "" };
    shapes[state].area += `M${left} ${CHART.height}V${value === null ? 0 : y(value)}H${right}V${CHART.height}Z`;
    if (value !== null) shapes[state].line += `M${left} ${y(points[index - 1]?.[1] ?? value)}V${y(value)}H${right}`;
  });
  return Object.entries(shapes).flatMap(([state, parts]) =>
    Object.entries(parts)
      .filter(([, outline]) => outline !== "")
      .map(([part, outline]) => {
        const path = document.createElementNS("http://www.w3.org/2000/svg", "path");
        path.dataset.state = state;
        path.classList.add(part);
        path.setAttribute("d", outline);
        return path;
      }),
  );
}

/**
 * @param {HTMLElement} row
 * @param {Metric} metric
 */
function fill(row, metric) {
  const values = metric.points.flatMap(([, value]) => value ?? []);
  const peak = Math.max(0, ...values);
  const span = Math.max(1, metric.points[0]?.[0] ?? 0);
  const errorAge = metric.lastErrorAge ?? 0;
  row.classList.toggle("troubled", errorAge < CURRENT_SECONDS && metric.state !== "fresh");
  row.dataset.name = metric.name;
  row.dataset.state = metric.state;
  const texts = {
    ".name": metric.name,
    ".origin": metric.source === null ? metric.kind : `${metric.source} · ${metric.kind}`,
    ".state": metric.state,
    ".value": metric.value === null ? NOTHING : exact.format(metric.value),
    ".peak": values.length > 0 ? `peak ${compact.format(peak)}` : "",
    ".span": metric.points.length > 0 ? `in ${duration(span)}` : "",
    ".age": duration(metric.age),
    ".latency": duration(metric.latency),
    ".askers": metric.askers.join(", ") || NOTHING,
    ".when": errorAge < 3 ? "Last error:" : `Last error, ${duration(errorAge)} ago:`,
    ".error": metric.lastError?.replace(`${metric.name}: `, "") ?? "",
  };
  write(texts, row);
  find("svg", SVGElement, row).replaceChildren(...chart(metric.points, peak, span));
}

/** @param {Status} status */
function show(status) {
  const blank = find("tbody", HTMLElement, find("#row", HTMLTemplateElement).content);
  status.metrics.forEach((metric, index) => {
    fill(table.tBodies[index] ?? table.appendChild(document.importNode(blank, true)), metric);
  });
  for (const row of [...table.tBodies].slice(status.metrics.length)) row.remove();

  const total = Object.values(status.counts).reduce((sum, count) => sum + count, 0);
  for (const { value } of states) {
    write({ [`[value="${value}"] + b`]: exact.format(value === "" ? total : (status.counts[value] ?? 0)) });
  }
  page = status.page;
  find("#pages", HTMLElement).hidden = status.pages === 1;
  // Not `disabled`, which would drop the keyboard's focus on the last page.
  find("#previous", Element).ariaDisabled = String(page === 1);
  find("#next", Element).ariaDisabled = String(page === status.pages);
  const refused = status.failedReloads.map((what) => `The new ${what} was refused, and the old one is in force.`);
  const whyEmpty = status.configured === 0 ? "No metric is configured." : "No metric matches.";
  write({
    "#server": `${status.version} · certificate valid until ${status.certificateExpiry}`,
    "#reloads": refused.length > 0 ? `${refused.join(" ")} The log says why.` : "",
    "#empty": status.metrics.length > 0 ? "" : whyEmpty,
    "#position": `Page ${page} of ${status.pages}`,
    "#lost": "",
  });
}

/** The query that selects what is shown, both in the address bar and from the server. */
function view() {
  const state = states.find((input) => input.checked)?.value ?? "";
  const choices = { filter: filter.value, state, page: page > 1 ? String(page) : "" };
  return new URLSearchParams(Object.entries(choices).filter(([, value]) => value !== "")).toString();
}

async function refresh() {
  clearTimeout(timer);
  request.abort();
  request = new AbortController();
  const superseded = request.signal;
  try {
    const signal = AbortSignal.any([superseded, AbortSignal.timeout(TIMEOUT_MILLISECONDS)]);
    const response = await fetch(`status.json?${view()}`, { signal });
    if (!response.ok) throw new Error(`status ${response.status}`);
    show(await response.json());
    lastSeen = ` These figures are from ${new Date().toLocaleTimeString()}.`;
  } catch {
    if (superseded.aborted) return;
    write({ "#lost": `Lost contact with tidegauge; still trying.${lastSeen}` });
  }
  timer = setTimeout(poll, POLL_MILLISECONDS);
}

function poll() {
  if (!pause.checked && !document.hidden) refresh();
}

/** @param {number} wanted */
function turnTo(wanted) {
  page = Math.max(1, wanted);
  history.replaceState(null, "", view() === "" ? location.pathname : `?${view()}`);
  refresh();
}

filter.value = linked.get("filter") ?? "";
for (const input of states) input.checked = input.value === (linked.get("state") ?? "");
find("search", Element).addEventListener("input", () => turnTo(1));
find("#previous", Element).addEventListener("click", () => turnTo(page - 1));
find("#next", Element).addEventListener("click", () => turnTo(page + 1));
pause.addEventListener("change", poll);
document.addEventListener("visibilitychange", poll);
document.addEventListener("keydown", (event) => {
  if (event.key !== "/" || event.target === filter || event.ctrlKey || event.metaKey) return;
  event.preventDefault();
  filter.focus();
});
refresh();
