// The task board. It reaches the server only through its host, which cannot push, so it asks.

import { h, reconcile } from "./dom.js";
import { actionButton, factsOf, outcomeLine, requestOf, statusOf, titleOf, totalOf } from "./parts.js";
import { Transcript } from "./transcript.js";

/** In milliseconds. */
const WHILE_BUSY = 2000;
const WHILE_IDLE = 8000;

/** @type {Map<number, {resolve: (result: any) => void, reject: (error: Error) => void}>} */
const calls = new Map();
let lastCall = 0;

/**
 * @param {object} message
 * @returns {void}
 */
function post(message) {
  window.parent.postMessage({ jsonrpc: "2.0", ...message }, "*");
}

/**
 * @param {string} method
 * @param {object} params
 * @returns {Promise<any>}
 */
function callHost(method, params) {
  post({ id: ++lastCall, method, params });
  return new Promise((resolve, reject) => calls.set(lastCall, { resolve, reject }));
}

/**
 * @param {string} name
 * @param {object} given
 * @returns {Promise<any>}
 */
async function callTool(name, given) {
  const result = await callHost("tools/call", { name, arguments: given });
  if (result.isError) throw new Error(result.content?.[0]?.text ?? `${name} failed`);
  return result.structuredContent;
}

/**
 * @param {{task_id?: string, since?: number, until?: number}} wanted
 * @returns {Promise<any>}
 */
function look(wanted) {
  return callTool("agent_task_board", { view: JSON.stringify({ is_board: true, ...wanted }) });
}

class BoardRow {
  #id;
  #summary = h("summary", { class: "row" });
  #controls = h("div", { class: "controls" });
  #outcome = outcomeLine();
  /** @type {Transcript | null} */
  #transcript = null;
  #version = "";
  #fold = h("details", { ontoggle: () => this.#open() }, this.#summary);
  element = h("article", {}, this.#fold, this.#controls, this.#outcome);

  /** @param {string} id */
  constructor(id) {
    this.#id = id;
  }

  /** @returns {void} */
  #open() {
    this.#transcript?.element.remove();
    this.#transcript = this.#fold.open
      ? new Transcript((since, until) => look({ task_id: this.#id, since, until }))
      : null;
    if (this.#transcript) this.#fold.append(this.#transcript.element);
    this.#transcript?.toEnd();
  }

  /**
   * @param {Row} row
   * @returns {Promise<void>}
   */
  async update(row) {
    const [task_id, request, transcript] = [row.id, row.request, this.#transcript];
    reconcile(this.#summary, [
      ["title", [row.name, row.title], () => h("span", { class: "title" }, ...titleOf(row))],
      ["status", row, () => statusOf(row)],
      ["facts", row, () => factsOf(row)],
    ]);
    const answer = (/** @type {Answer} */ given) => {
      const verdict =
        given.action === "allow"
          ? { allow: true, remember: given.always, answers: given.answers }
          : { allow: false, message: given.reason };
      return callTool("agent_answer_permission", { task_id, request_id: given.request, ...verdict }).finally(
        refresh,
      );
    };
    const cancel = () => callTool("agent_cancel_task", { task_id }).finally(refresh);
    /** @type {Parameters<typeof reconcile>[1]} */
    const controls = [];
    if (row.is_live)
      controls.push(["cancel", "", () => actionButton("Cancel", this.#outcome, cancel, { class: "cancel" })]);
    if (request) controls.push([request.id, "", () => requestOf(request, answer)]);
    reconcile(this.#controls, controls);
    const version = JSON.stringify(row);
    if (transcript && (row.is_live || version !== this.#version))
      transcript.hear(await look({ task_id, since: transcript.total }));
    this.#version = version;
  }
}

/** @type {Map<string, BoardRow>} */
let boardRows = new Map();
const heading = h("p", { class: "summary" }, "Loading…");
const trouble = h("p", { class: "outcome problem", role: "status" });
const list = h("div", { class: "board" });
document.body.append(heading, trouble, list);

let [isReady, isOnScreen, refreshes, timer] = [false, true, 0, 0];

/** @returns {Promise<void>} */
async function refresh() {
  clearTimeout(timer);
  if (!isReady || !isOnScreen || document.hidden) return;
  const own = ++refreshes;
  let delay = WHILE_IDLE;
  try {
    /** @type {{rows: Row[], total: number}} */
    const { rows, total } = await look({});
    if (own !== refreshes) return;
    rows.sort((one, other) => Number(other.is_live) - Number(one.is_live));
    const live = rows.filter((row) => row.is_live).length;
    const waiting = rows.filter((row) => row.request).length;
    const count =
      rows.length < total ? `${rows.length} of ${total} tasks` : `${total} task${total === 1 ? "" : "s"}`;
    const facts = [
      count,
      live && `${live} under way`,
      waiting && `${waiting} waiting for you`,
      totalOf(rows),
    ];
    heading.textContent = total
      ? facts.filter(Boolean).join(" · ")
      : "No tasks yet. Ask for some work to be delegated, and it appears here.";
    delay = live ? WHILE_BUSY : WHILE_IDLE;
    boardRows = new Map(rows.map(({ id }) => [id, boardRows.get(id) ?? new BoardRow(id)]));
    reconcile(
      list,
      [...boardRows].map(([id, { element }]) => [id, "", () => element]),
    );
    await Promise.all(rows.map((row) => boardRows.get(row.id)?.update(row)));
    trouble.textContent = "";
  } catch (error) {
    heading.textContent = boardRows.size ? "This may be out of date." : "The tasks cannot be listed.";
    trouble.textContent = error instanceof Error ? error.message : String(error);
  }
  if (own === refreshes) timer = window.setTimeout(refresh, delay);
}

/**
 * @param {HostContext | undefined} context
 * @returns {void}
 */
function followHost(context) {
  const style = document.documentElement.style;
  if (context?.theme) style.colorScheme = context.theme;
  for (const [name, value] of Object.entries(context?.styles?.variables ?? {}))
    style.setProperty(name, value ?? null);
}

addEventListener("message", ({ source, data }) => {
  if (source !== window.parent || data?.jsonrpc !== "2.0") return;
  if (data.method === undefined) {
    if (data.error) calls.get(data.id)?.reject(new Error(data.error.message));
    else calls.get(data.id)?.resolve(data.result);
    calls.delete(data.id);
  } else if (data.method === "ui/notifications/host-context-changed") {
    followHost(data.params);
  } else if (data.method === "ui/resource-teardown" || data.method === "ping") {
    isReady &&= data.method === "ping";
    post({ id: data.id, result: {} });
  } else if (data.id !== undefined) {
    post({ id: data.id, error: { code: -32601, message: "Method not found" } });
  }
});

// A sandbox opens no link by itself.
addEventListener("click", (event) => {
  const link = event.target instanceof Element && event.target.closest("a");
  if (!link) return;
  event.preventDefault();
  callHost("ui/open-link", { url: link.href }).catch(() => {});
});

document.addEventListener("visibilitychange", refresh);
new IntersectionObserver((seen) => {
  const was = isOnScreen;
  isOnScreen = seen.at(-1)?.isIntersecting ?? true;
  if (isOnScreen !== was) refresh();
}).observe(document.body);

const greeting = {
  protocolVersion: "2026-01-26",
  appInfo: { name: "supervise", version: "1" },
  appCapabilities: {},
};
callHost("ui/initialize", greeting).then(({ hostContext }) => {
  followHost(hostContext);
  post({ method: "ui/notifications/initialized" });
  const tellSize = () =>
    post({
      method: "ui/notifications/size-changed",
      params: { height: Math.ceil(document.body.getBoundingClientRect().height) },
    });
  new ResizeObserver(tellSize).observe(document.body);
  isReady = true;
  refresh();
});
