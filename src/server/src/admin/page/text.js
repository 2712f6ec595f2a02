// Numbers as words, and words into the page. Text from the server only ever becomes textContent.

export const NOTHING = "–";
const TOO_WIDE = 1e12;
const exact = new Intl.NumberFormat("en", {
  maximumSignificantDigits: 6,
  roundingPriority: "morePrecision",
  maximumFractionDigits: 0,
});
export const compact = new Intl.NumberFormat("en", { notation: "compact", maximumSignificantDigits: 3 });

/** @param {number | null} value */
export function number(value) {
  if (value === null) return NOTHING;
  return value < TOO_WIDE ? exact.format(value) : value.toExponential(5);
}

/** @param {number | null} seconds */
export function duration(seconds) {
  if (seconds === null) return NOTHING;
  if (seconds === 0) return "0 s";
  if (seconds < 0.001) return "<1 ms";
  if (seconds < 1) return `${Math.round(seconds * 1000)} ms`;
  if (seconds < 120) return `${seconds.toFixed(seconds < 10 ? 1 : 0)} s`;
  return seconds < 7200 ? `${Math.round(seconds / 60)} min` : `${Math.round(seconds / 3600)} h`;
}

/**
 * The time of day in the browser's zone.
 * @param {number} unixSeconds
 */
export function clock(unixSeconds) {
  return new Date(unixSeconds * 1000).toLocaleTimeString("en-GB");
}

/**
 * @template {Element} T
 * @param {string} selector
 * @param {new () => T} type
 * @param {ParentNode} within
 * @returns {T}
 */
export function find(selector, type, within = document) {
  const element = within.querySelector(selector);
  if (!(element instanceof type)) throw new Error(`the page has no ${selector}`);
  return element;
}

/**
 * Leaves equal text alone, so that a selection survives and a screen reader does not repeat itself.
 * @param {Record<string, string>} texts by selector
 * @param {ParentNode} within
 */
export function write(texts, within = document) {
  for (const [selector, text] of Object.entries(texts)) {
    const element = find(selector, Element, within);
    if (element.textContent !== text) element.textContent = text;
  }
}

/**
 * Gives `parent` one copy of a template for each item. Copies are reused, so the keyboard's focus stays.
 * @template T
 * @param {Element} parent
 * @param {string} template its selector
 * @param {T[]} items
 * @param {(element: HTMLElement, item: T) => void} fill
 */
export function repeat(parent, template, items, fill) {
  const blank = find("*", HTMLElement, find(template, HTMLTemplateElement).content);
  const copies = [...parent.children].filter((child) => child.tagName === blank.tagName);
  items.forEach((item, index) => {
    const copy = copies[index] ?? parent.appendChild(document.importNode(blank, true));
    if (copy instanceof HTMLElement) fill(copy, item);
  });
  for (const copy of copies.slice(items.length)) copy.remove();
}
