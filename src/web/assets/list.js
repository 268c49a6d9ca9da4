// What needs the user, and the list of tasks.

import { h, reconcile } from "./dom.js";
import { badge, factsOf, requestOf, statusOf, titleOf, totalOf } from "./parts.js";
import { act } from "./server.js";

const ROWS_AT_ONCE = 30;
/** A failed check that is older than this is history. In milliseconds. */
const STILL_NEWS = 24 * 3600 * 1000;

/**
 * @param {string} path
 * @returns {string}
 */
export function lastPart(path) {
  return path.split(/[\\/]/).findLast((part) => part) ?? path;
}

/**
 * @param {Row} row
 * @returns {number}
 */
function numberOf(row) {
  return Number(row.id.split("-")[1]);
}

export class Needs {
  /** @type {Set<string>} */
  #dismissed = new Set(localStorage.getItem("dismissed")?.split(" "));
  /** @type {Map<string, number>} */
  #places = new Map();
  #cards = h("div", { class: "cards" });
  #redraw;
  element = h("section", { class: "needs", hidden: true }, h("h2", {}, "Needs you"), this.#cards);

  /** @param {() => void} redraw */
  constructor(redraw) {
    this.#redraw = redraw;
  }

  /**
   * @param {World} world
   * @returns {number} How many things do.
   */
  update({ rows, terminals, can_act }) {
    /** @type {Parameters<typeof reconcile>[1]} */
    const entries = [];
    const card = (/** @type {Row} */ row, /** @type {Child[]} */ ...body) =>
      h(
        "article",
        { class: "card" },
        h("a", { href: `#task/${row.id}`, class: "title" }, badge(row.agent, "quiet"), " ", ...titleOf(row)),
        ...body,
      );
    // A new request goes last, so that it never takes the place of one that is about to be clicked.
    const asking = [...rows.values()].flatMap((row) => (row.request ? [{ row, request: row.request }] : []));
    const placeOf = (/** @type {{request: Asking}} */ { request }) =>
      this.#places.get(request.id) ?? this.#places.size;
    asking.sort((one, other) => placeOf(one) - placeOf(other));
    this.#places = new Map(asking.map(({ request }, place) => [request.id, place]));
    for (const { row, request } of asking) {
      const answer = can_act ? (/** @type {Answer} */ given) => act(row.id, given) : null;
      entries.push([request.id, can_act, () => card(row, requestOf(request, answer))]);
    }
    for (const { id, command } of terminals.filter((terminal) => terminal.wants_password)) {
      const title = () =>
        h("a", { href: `#terminal/${id}`, class: "title" }, badge(id, "quiet"), " ", command);
      const advice = () =>
        h("p", {}, "It waits for a password. Type it in ", h("code", {}, `supervise term attach ${id}`));
      entries.push([id, "", () => h("article", { class: "card" }, title(), advice())]);
    }
    for (const row of rows.values()) {
      const key = `${row.id}/${row.turns}`;
      const isNews = Date.now() - Date.parse(row.ended_at ?? "") < STILL_NEWS && !this.#dismissed.has(key);
      // A race expects losers, and a child's failure is its parent's to deal with.
      if (!row.unproven || row.race || row.parent || !isNews) continue;
      const onclick = () => {
        localStorage.setItem("dismissed", [...this.#dismissed.add(key)].slice(-200).join(" "));
        this.#redraw();
      };
      const dismiss = () =>
        h("div", { class: "actions" }, h("button", { type: "button", onclick }, "Dismiss"));
      entries.push([key, "", () => card(row, h("p", {}, `It failed: ${row.unproven}`), dismiss())]);
    }
    reconcile(this.#cards, entries);
    this.element.hidden = entries.length === 0;
    return entries.length;
  }
}

/**
 * Newest first, with children below their parent, and a race's entrants below its heading.
 * @param {Row[]} rows
 * @returns {{row: Row, depth: number, opensRace: boolean}[]}
 */
function arrange(rows) {
  const listed = new Map(rows.map((row) => [row.id, row]));
  const isChild = (/** @type {Row} */ row) =>
    row.parent && numberOf(listed.get(row.parent) ?? row) < numberOf(row);
  const children = Map.groupBy(rows.filter(isChild), (row) => row.parent);
  const tops = rows
    .filter((row) => !isChild(row))
    .sort((one, other) => Number(other.is_live) - Number(one.is_live) || numberOf(other) - numberOf(one));
  /** @type {ReturnType<typeof arrange>} */
  const arranged = [];
  const add = (/** @type {Row} */ row, /** @type {number} */ depth, /** @type {boolean} */ opensRace) => {
    arranged.push({ row, depth, opensRace });
    for (const child of children.get(row.id) ?? []) add(child, depth + 1, false);
  };
  for (const group of Map.groupBy(tops, (row) => row.race ?? row.id).values()) {
    group.sort((one, other) => numberOf(one) - numberOf(other));
    for (const row of group) add(row, row.race ? 1 : 0, row.race !== null && row === group[0]);
  }
  return arranged;
}

export class TaskList {
  #limit = ROWS_AT_ONCE;
  #redraw;
  #onchange = () => {
    this.#limit = ROWS_AT_ONCE;
    this.#redraw();
  };
  search = h("input", {
    type: "search",
    placeholder: "Filter tasks  ( / )",
    "aria-label": "Filter by text",
    oninput: this.#onchange,
  });
  #choices = /** @type {const} */ (["status", "agent", "directory"]).map((field) => ({
    field,
    select: h("select", { "aria-label": `Filter by ${field}`, onchange: this.#onchange }),
  }));
  #summary = h("p", { class: "summary" });
  #rows = h("div", { class: "rows" });
  #more = h("button", { type: "button", class: "more", onclick: () => this.#showMore() }, "Show more");
  element = h(
    "section",
    { "aria-label": "Tasks" },
    h("div", { class: "filters" }, this.search, ...this.#choices.map(({ select }) => select)),
    this.#summary,
    this.#rows,
    this.#more,
  );

  /** @param {() => void} redraw */
  constructor(redraw) {
    this.#redraw = redraw;
    new IntersectionObserver((seen) => seen.at(-1)?.isIntersecting && this.#showMore()).observe(this.#more);
  }

  /** @returns {void} */
  #showMore() {
    this.#limit += ROWS_AT_ONCE;
    this.#redraw();
  }

  /**
   * @param {World} world
   * @param {string} selected
   * @returns {void}
   */
  update(world, selected) {
    const all = [...world.rows.values()];
    for (const { field, select } of this.#choices) {
      const values = [...new Set(["", select.value, ...all.map((row) => row[field])])].sort();
      const alike = Map.groupBy(values, lastPart);
      const label = (/** @type {string} */ value) =>
        (alike.get(lastPart(value))?.length === 1 ? lastPart(value) : value) || `Any ${field}`;
      reconcile(
        select,
        values.map((value) => [
          value,
          label(value),
          () => new Option(label(value), value, false, value === select.value),
        ]),
      );
    }
    const words = this.search.value.toLowerCase().split(/\s+/);
    const shown = all.filter((row) => {
      const text = [row.id, row.name, row.title, row.agent, row.directory, row.state, row.race]
        .join(" ")
        .toLowerCase();
      return (
        words.every((word) => text.includes(word)) &&
        this.#choices.every(({ field, select }) => ["", row[field]].includes(select.value))
      );
    });
    const count = shown.length === all.length ? `${all.length}` : `${shown.length} of ${all.length}`;
    this.#summary.textContent = [`${count} task${all.length === 1 ? "" : "s"}`, totalOf(shown)]
      .filter(Boolean)
      .join(" · ");
    /** @type {Parameters<typeof reconcile>[1]} */
    const entries = [];
    for (const { row, depth, opensRace } of arrange(shown).slice(0, this.#limit)) {
      if (opensRace) entries.push([`above ${row.id}`, "", () => h("h3", { class: "race" }, row.race)]);
      const attributes = {
        class: `row depth-${Math.min(depth, 3)}`,
        href: `#task/${row.id}`,
        "aria-current": row.id === selected && "page",
      };
      const draw = () =>
        h(
          "a",
          attributes,
          h("span", { class: "title" }, ...titleOf(row)),
          statusOf(row),
          factsOf(row, h("span", { title: row.directory }, lastPart(row.directory))),
        );
      entries.push([row.id, [row, attributes], draw]);
    }
    reconcile(this.#rows, entries);
    this.#more.hidden = shown.length <= this.#limit;
    this.element.hidden = all.length === 0;
  }
}
