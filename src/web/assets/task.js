// One task: its transcript, its changes, and how its work was judged.

import { fill, h, reconcile } from "./dom.js";
import {
  actionButton,
  badge,
  factsOf,
  onEnter,
  outcomeLine,
  patchOf,
  requestOf,
  statusOf,
  titleOf,
} from "./parts.js";
import { act, ask, listen } from "./server.js";
import { Transcript } from "./transcript.js";

const TABS = ["Transcript", "Raw", "Diff", "Checks"];

/**
 * @param {Diff} diff
 * @returns {Child[]}
 */
function diffOf({ total, files, patch, notes }) {
  const fileOf = (/** @type {string} */ section) => {
    const [heading = "", hunks = ""] = section.split(/^(?=@@ )(.*)/ms);
    const [first = "", ...facts] = heading.trimEnd().split("\n");
    const name = first.slice(first.lastIndexOf(" b/") + 1).replace(/^b\//, "");
    const said = facts.filter((fact) => !/^(---|\+\+\+|index) /.test(fact)).join(", ");
    return h(
      "details",
      { class: "file", open: true },
      h("summary", {}, name, h("span", { class: "hint" }, ` ${said}`)),
      hunks && patchOf(hunks),
    );
  };
  return [
    h("details", { class: "files" }, h("summary", {}, total), h("pre", {}, files.join("\n"))),
    ...notes.map((note) => h("p", { class: "hint" }, note)),
    ...patch
      .split(/^(?=diff --git )/m)
      .filter(Boolean)
      .map(fileOf),
  ];
}

/**
 * @param {Judged} judged
 * @returns {HTMLElement}
 */
function judgedOf({ passed, heading, body, task }) {
  return h(
    "article",
    { class: "judged" },
    h("h3", {}, badge(passed ? "passed" : "failed", passed ? "good" : "bad"), " ", heading),
    body && h("pre", {}, body),
    task && h("a", { href: `#task/${task}` }, "The review's own transcript"),
  );
}

/** @implements {Pane} */
export class TaskPane {
  #id;
  #tab = "Transcript";
  #turn = "";
  #seen = "";
  #asked = 0;
  #stop = () => {};
  /** @type {Row | undefined} */
  #row;
  /** @type {Details | undefined} */
  #details;
  #head = h("header");
  #notes = h("div", { class: "notes" });
  #request = h("div", { class: "asking" });
  #tabs = h("nav", { class: "tabs", "aria-label": "Views of the task" });
  #body = h("div", { class: "body" });
  #outcome = outcomeLine();
  #message = h("textarea", { rows: "1", placeholder: "Send a message", "aria-label": "Message" });
  #send = actionButton("Send", this.#outcome, () => this.#sendMessage(), { class: "primary" });
  #composer = h("div", { class: "composer", hidden: true }, this.#message, this.#send);
  element = h(
    "div",
    { class: "pane", tabindex: "-1" },
    this.#head,
    this.#notes,
    this.#tabs,
    this.#body,
    this.#request,
    this.#outcome,
    this.#composer,
  );

  /** @param {string} id */
  constructor(id) {
    this.#id = id;
    onEnter(this.#message, () => this.#send.click());
    this.#show(this.#tab);
  }

  /** @returns {void} */
  close() {
    this.#stop();
    this.#asked++;
  }

  /**
   * @param {World} world
   * @returns {void}
   */
  update({ rows, can_act }) {
    const row = rows.get(this.#id);
    const seen = JSON.stringify([row, can_act]);
    if (seen === this.#seen) return;
    const hasMoved = this.#row?.state !== row?.state || this.#row?.turns !== row?.turns;
    if (row && this.#seen && !this.#row) this.#show(this.#tab);
    [this.#seen, this.#row] = [seen, row];
    for (const part of [this.#notes, this.#tabs, this.#body, this.#request]) part.hidden = !row;
    this.#composer.hidden = !(row && can_act);
    if (!row) {
      this.close();
      reconcile(this.#head, [["title", "", () => h("h2", {}, "There is no such task")]]);
      return;
    }
    const button = (/** @type {string} */ label, /** @type {"cancel" | "undo" | "redo"} */ action) =>
      actionButton(label, this.#outcome, () =>
        act(this.#id, { action }).finally(() => this.#tab === "Diff" && this.#show("Diff")),
      );
    const buttons = () =>
      !can_act
        ? []
        : row.is_live
          ? [button("Cancel", "cancel")]
          : [button("Undo turn", "undo"), button("Redo", "redo")];
    const hadFocus = this.element.contains(document.activeElement);
    reconcile(this.#head, [
      ["title", [row.name, row.title], () => h("h2", {}, ...titleOf(row))],
      ["actions", [row.is_live, can_act], () => h("div", { class: "actions" }, ...buttons())],
      [
        "facts",
        row,
        () =>
          h(
            "p",
            { class: "standing" },
            statusOf(row),
            factsOf(row, h("span", {}, row.id), h("span", {}, row.directory)),
          ),
      ],
    ]);
    const request = row.request;
    const answer = can_act ? (/** @type {Answer} */ given) => act(this.#id, given) : null;
    reconcile(this.#request, request ? [[request.id, can_act, () => requestOf(request, answer)]] : []);
    // Its button has gone. Focus goes to no other, which a second press would work.
    if (hadFocus && !this.element.contains(document.activeElement))
      this.element.focus({ preventScroll: true });
    if (hasMoved) this.#askForDetails();
    if (hasMoved && this.#tab === "Diff") this.#show("Diff");
  }

  /** @returns {Promise<void>} */
  async #askForDetails() {
    const row = this.#row;
    /** @type {Details | undefined} */
    const details = await ask("/api/task", { id: this.#id }).catch(() => undefined);
    if (!details || row?.state !== this.#row?.state) return;
    this.#details = details;
    fill(this.#notes, [
      h("p", { class: "hint" }, details.facts.join(" · ")),
      details.error && h("p", { class: "problem" }, details.error),
      ...details.remarks.map((remark) => h("p", { class: "remark" }, remark)),
    ]);
    if (this.#tab === "Checks") this.#show("Checks");
  }

  /** @returns {Promise<string>} */
  async #sendMessage() {
    const text = this.#message.value;
    const said = await act(this.#id, { action: "send", text });
    if (this.#message.value === text) this.#message.value = "";
    return said;
  }

  /**
   * @param {string} tab
   * @returns {Promise<void>}
   */
  async #show(tab) {
    this.close();
    const [id, asked] = [this.#id, this.#asked];
    this.#tab = tab;
    const tabOf = (/** @type {string} */ name) =>
      h(
        "button",
        { type: "button", "aria-current": name === tab && "true", onclick: () => this.#show(name) },
        name,
      );
    reconcile(
      this.#tabs,
      TABS.map((name) => [name, name === tab, () => tabOf(name)]),
    );
    if (tab === "Checks") {
      const judged = [this.#details?.check, this.#details?.review].flatMap((one) =>
        one ? [judgedOf(one)] : [],
      );
      const none = h(
        "p",
        { class: "hint" },
        "Nothing has checked this work. Start a task with --verify or --reviewer to have it checked.",
      );
      fill(this.#body, [h("div", { class: "sheet", tabindex: "0" }, ...(judged.length ? judged : [none]))]);
    } else if (tab === "Diff") {
      const parts = await ask("/api/diff", { id, turn: this.#turn || undefined }).then(diffOf, (error) => [
        h("p", { class: "problem" }, error.message),
      ]);
      if (asked === this.#asked) this.#showDiff(parts);
    } else {
      const raw = Number(tab === "Raw");
      const transcript = new Transcript((since, until) => ask("/api/log", { id, raw, since, until }));
      fill(this.#body, [transcript.element]);
      await transcript.toEnd();
      if (asked !== this.#asked) return;
      this.#stop = listen(
        "/live/log",
        () => ({ id, raw, since: transcript.total }),
        (stretch) => transcript.hear(stretch),
      );
    }
  }

  /**
   * @param {Child[]} parts
   * @returns {void}
   */
  #showDiff(parts) {
    const hadFocus = document.activeElement?.matches(".sheet select");
    const turns = Array.from(
      { length: this.#row?.turns ?? 0 },
      (_, index) => new Option(`Turn ${index + 1}`, `${index + 1}`),
    );
    const onchange = () => {
      this.#turn = select.value;
      this.#show("Diff");
    };
    const select = h("select", { "aria-label": "Turn", onchange }, new Option("All turns", ""), ...turns);
    select.value = this.#turn;
    fill(this.#body, [h("div", { class: "sheet" }, select, ...parts)]);
    if (hadFocus) select.focus();
  }
}
