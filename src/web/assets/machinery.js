// Terminals, and the supervisor tree.

import { elapsed, h, reconcile } from "./dom.js";
import { lastPart } from "./list.js";
import { badge } from "./parts.js";
import { listen } from "./server.js";

/**
 * @param {TerminalRow} terminal
 * @returns {HTMLElement}
 */
function stateOf({ state, is_alive, wants_password }) {
  return wants_password ? badge("wants a password", "warn") : badge(state, is_alive ? "busy" : "quiet");
}

export class TerminalList {
  #rows = h("div", { class: "rows" });
  element = h(
    "section",
    { class: "terminals", "aria-label": "Terminals" },
    h("h2", {}, "Terminals"),
    this.#rows,
  );

  /**
   * @param {World} world
   * @param {string} selected
   * @returns {void}
   */
  update({ terminals }, selected) {
    const rowOf = (/** @type {TerminalRow} */ terminal) =>
      h(
        "a",
        {
          class: "row",
          href: `#terminal/${terminal.id}`,
          "aria-current": terminal.id === selected && "page",
        },
        h("span", { class: "title" }, terminal.command),
        stateOf(terminal),
        h(
          "span",
          { class: "facts" },
          h("span", {}, terminal.id),
          terminal.is_alive && elapsed(terminal.started_at, null),
          h("span", {}, lastPart(terminal.directory)),
        ),
      );
    reconcile(
      this.#rows,
      terminals.map((terminal) => [terminal.id, [terminal, terminal.id === selected], () => rowOf(terminal)]),
    );
    this.element.hidden = terminals.length === 0;
  }
}

/**
 * @param {Span} piece
 * @returns {HTMLElement}
 */
function spanOf({ text, ink, paper, styles }) {
  const element = h("span", { class: styles.join(" ") }, text);
  Object.assign(element.style, { color: ink, backgroundColor: paper });
  return element;
}

/** @implements {Pane} */
export class TerminalPane {
  #id;
  #head = h("header");
  #screen = h("pre", { class: "screen", tabindex: "0", "aria-label": "Screen" });
  element = h("div", { class: "pane" }, this.#head, h("div", { class: "sheet" }, this.#screen));
  /** @type {(() => void) | null} */
  #stop = null;

  /** @param {string} id */
  constructor(id) {
    this.#id = id;
  }

  /** @returns {void} */
  close() {
    this.#stop?.();
    this.#stop = null;
  }

  /**
   * @param {Span[][]} rows
   * @returns {void}
   */
  #draw(rows) {
    reconcile(
      this.#screen,
      rows.map((row, index) => [`${index}`, row, () => h("div", {}, row.map(spanOf))]),
    );
  }

  /**
   * @param {World} world
   * @returns {void}
   */
  update({ terminals }) {
    const terminal = terminals.find(({ id }) => id === this.#id);
    if (terminal)
      this.#stop ??= listen(
        "/live/screen",
        () => ({ id: this.#id }),
        (rows) => this.#draw(rows),
      );
    else this.close();
    this.#screen.hidden = !terminal && !this.#screen.hasChildNodes();
    const advice = () =>
      h(
        "span",
        { class: "facts" },
        h("span", {}, "To type in it: ", h("code", {}, `supervise term attach ${this.#id}`)),
      );
    reconcile(this.#head, [
      ["title", terminal?.command, () => h("h2", {}, terminal?.command ?? "This terminal is closed")],
      [
        "facts",
        terminal,
        () => h("p", { class: "standing" }, terminal && stateOf(terminal), terminal?.is_alive && advice()),
      ],
    ]);
  }
}

/** @implements {Pane} */
export class TreePane {
  #branches = h("div", { class: "sheet tree", role: "list" });
  element = h("div", { class: "pane" }, h("header", {}, h("h2", {}, "Supervisor tree")), this.#branches);

  /** @returns {void} */
  close() {}

  /**
   * @param {World} world
   * @returns {void}
   */
  update({ tree }) {
    const branchOf = (/** @type {Branch} */ { depth, name, detail, restarts }) =>
      h(
        "div",
        { class: `branch depth-${Math.min(depth, 3)}`, role: "listitem" },
        name.startsWith("task-") ? h("a", { href: `#task/${name}` }, name) : h("b", {}, name),
        h("span", { class: "hint" }, detail),
        restarts !== null &&
          badge(`${restarts} restart${restarts === 1 ? "" : "s"}`, restarts ? "warn" : "quiet"),
      );
    const none = () =>
      h("p", { class: "hint" }, "No daemon is running. It starts by itself with the next task.");
    reconcile(
      this.#branches,
      tree ? tree.map((branch) => [branch.name, branch, () => branchOf(branch)]) : [["", "", none]],
    );
  }
}
