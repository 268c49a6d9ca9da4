// Building elements. Text only ever becomes a text node, and never markup.

/**
 * @template {keyof HTMLElementTagNameMap} Tag
 * @param {Tag} tag
 * @param {Record<string, string | boolean | undefined | ((event: any) => unknown)>} attributes
 * @param {...Child} children
 * @returns {HTMLElementTagNameMap[Tag]}
 */
export function h(tag, attributes = {}, ...children) {
  const element = document.createElement(tag);
  for (const [name, value] of Object.entries(attributes)) {
    if (typeof value === "function") element.addEventListener(name.slice(2), value);
    else if (value) element.setAttribute(name, value === true ? "" : value);
  }
  fill(element, children);
  return element;
}

/**
 * @param {Element} element
 * @param {Child[]} children
 * @returns {void}
 */
export function fill(element, children) {
  element.replaceChildren();
  const add = (/** @type {Child} */ child) => {
    if (Array.isArray(child)) child.forEach(add);
    else if (child) element.append(child);
  };
  add(children);
}

/** @type {WeakMap<Element, Map<string, {version: string, element: Element}>>} */
const drawn = new WeakMap();

/**
 * Draws only the entries that are new or have changed, so that focus, selection and typing stay.
 * @param {Element} parent
 * @param {[key: string, version: unknown, draw: () => Element][]} entries
 * @returns {void}
 */
export function reconcile(parent, entries) {
  const before = drawn.get(parent) ?? new Map();
  const after = new Map();
  let toFocus = null;
  for (const [key, state, draw] of entries) {
    const [version, old] = [JSON.stringify(state), before.get(key)];
    const element = old && old.version === version ? old.element : draw();
    if (old && old.element !== element && old.element === document.activeElement) toFocus = element;
    after.set(key, { version, element });
  }
  for (const [key, { element }] of before) if (after.get(key)?.element !== element) element.remove();
  let next = parent.firstChild;
  for (const { element } of after.values()) {
    if (element === next) next = element.nextSibling;
    // Unlike inserting, moving keeps its focus and how far it is scrolled.
    else if (element.isConnected && "moveBefore" in parent) parent.moveBefore(element, next);
    else parent.insertBefore(element, next);
  }
  toFocus?.focus({ preventScroll: true });
  drawn.set(parent, after);
}

/**
 * @param {string} from
 * @param {string | null | undefined} to
 * @returns {string}
 */
function span(from, to) {
  const seconds = Math.max(0, Math.floor(((to ? Date.parse(to) : Date.now()) - Date.parse(from)) / 1000));
  const two = (/** @type {number} */ number) => String(Math.floor(number)).padStart(2, "0");
  if (seconds < 60) return `${seconds}s`;
  if (seconds < 3600) return `${Math.floor(seconds / 60)}m${two(seconds % 60)}s`;
  return `${Math.floor(seconds / 3600)}h${two((seconds % 3600) / 60)}m`;
}

/**
 * One with no end goes on ticking.
 * @param {string} from
 * @param {string | null} to
 * @returns {HTMLElement}
 */
export function elapsed(from, to) {
  const time = h("time", { datetime: from, "data-ticks": !to }, span(from, to));
  // Formatting a date is slow enough to hold up a whole list.
  time.onpointerenter = () => time.setAttribute("title", `Started ${new Date(from).toLocaleString()}`);
  return time;
}

setInterval(() => {
  for (const time of document.querySelectorAll("time[data-ticks]")) {
    time.textContent = span(time.getAttribute("datetime") ?? "", null);
  }
}, 1000);

/**
 * @param {number} amount
 * @returns {string}
 */
export function dollars(amount) {
  return `$${amount.toFixed(amount === 0 || amount >= 0.1 ? 2 : 4)}`;
}
