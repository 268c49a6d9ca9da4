// The components that the viewer and the board share.

import { dollars, elapsed, h } from "./dom.js";

/** A request with more lines of diff scrolls them, or it would bury all that is below it. */
const LONG_DIFF = 30;

/**
 * @param {string} words
 * @param {string} tone
 * @returns {HTMLElement}
 */
export function badge(words, tone) {
  return h("span", { class: `badge ${tone}` }, words);
}

/**
 * @param {Row} row
 * @returns {HTMLElement}
 */
export function statusOf(row) {
  if (row.verdict) return badge(row.verdict.toLowerCase(), row.verdict === "PASS" ? "good" : "bad");
  if (row.status === "done") return row.denials ? badge("done, denied", "warn") : badge("done", "good");
  if (row.status === "waiting" || row.state === "stalled") return badge(row.state, "warn");
  if (row.status === "failed" || row.status === "interrupted") return badge(row.state, "bad");
  return badge(row.state, row.status === "running" ? "busy" : "quiet");
}

/**
 * @param {Row} row
 * @param {...Child} more
 * @returns {HTMLElement}
 */
export function factsOf(row, ...more) {
  return h(
    "span",
    { class: "facts" },
    h("span", {}, row.agent),
    elapsed(row.started_at, row.ended_at),
    h("span", {}, row.cost ?? "cost unknown"),
    row.is_isolated && h("span", { title: "It works in a git worktree of its own" }, "isolated"),
    ...more,
  );
}

/**
 * @param {Row} row
 * @returns {Child[]}
 */
export function titleOf(row) {
  return [row.name && h("b", {}, `${row.name} `), row.title];
}

/**
 * @param {Row[]} rows
 * @returns {string}
 */
export function totalOf(rows) {
  const known = rows.filter((row) => row.cost_usd !== null);
  if (known.length === 0) return rows.length ? "cost unknown" : "";
  const sum = dollars(known.reduce((total, row) => total + (row.cost_usd ?? 0), 0));
  const unknown = rows.filter((row) => !row.is_cost_whole).length;
  return unknown ? `at least ${sum} (${unknown} unknown)` : sum;
}

/**
 * @param {string} patch
 * @returns {HTMLElement}
 */
export function patchOf(patch) {
  /** @type {Record<string, string>} */
  const kinds = { "+": "added", "-": "removed", "@": "hunk" };
  /** @type {{kind: string | undefined, text: string}[]} */
  const runs = [];
  // An element for each line of a long diff would hold up the page for seconds.
  for (const line of patch.trimEnd().split("\n")) {
    const [kind, last] = [kinds[line.charAt(0)], runs.at(-1)];
    if (last && last.kind === kind) last.text += `${line}\n`;
    else runs.push({ kind, text: `${line}\n` });
  }
  const spans = runs.map(({ kind, text }) => h("span", { class: kind }, text));
  return h("pre", { class: "patch", tabindex: "0" }, h("code", {}, spans));
}

/**
 * A button that waits for its work, and shows what went wrong in `outcome`.
 * @param {string} label
 * @param {HTMLElement} outcome
 * @param {() => Promise<unknown>} work It may give words to show.
 * @param {Record<string, string>} attributes
 * @returns {HTMLButtonElement}
 */
export function actionButton(label, outcome, work, attributes = {}) {
  const onclick = async (/** @type {MouseEvent} */ event) => {
    // The second half of a double click could land on a request that has only just come into view.
    if (event.detail > 1 || button.ariaBusy) return;
    button.ariaBusy = "true";
    try {
      const said = await work();
      outcome.textContent = typeof said === "string" ? said : "";
      outcome.className = "outcome";
    } catch (error) {
      outcome.textContent = error instanceof Error ? error.message : String(error);
      outcome.className = "outcome problem";
    }
    button.ariaBusy = null;
  };
  const button = h("button", { type: "button", ...attributes, onclick }, label);
  return button;
}

/** @returns {HTMLElement} */
export function outcomeLine() {
  return h("p", { class: "outcome", role: "status" });
}

/**
 * A host's sandbox may forbid forms.
 * @param {HTMLElement} field
 * @param {() => void} submit
 * @returns {void}
 */
export function onEnter(field, submit) {
  field.addEventListener("keydown", (event) => {
    if (event.key !== "Enter" || event.shiftKey || event.isComposing) return;
    event.preventDefault();
    submit();
  });
}

let lists = 0;

/**
 * @param {Asking} request
 * @param {((answer: Answer) => Promise<unknown>) | null} answer Null in a viewer that only reads.
 * @returns {HTMLElement}
 */
export function requestOf(request, answer) {
  const [heading = "", ...rest] = request.text.split("\n");
  const body = rest.join("\n");
  const card = h(
    "div",
    { class: "request" },
    h("p", {}, `It ${heading}`),
    body && (request.is_diff ? patchOf(body) : h("pre", {}, body.replace(/^ {4}/gm, ""))),
  );
  if (request.is_diff && rest.length > LONG_DIFF) {
    card.classList.add("is-long");
    card.append(
      h("p", { class: "remark" }, `The diff has ${rest.length} lines. Scroll it to read them all.`),
    );
  }
  if (!answer) {
    card.append(h("p", { class: "hint" }, "Answer with ", h("code", {}, `supervise approve ${request.id}`)));
    return card;
  }
  const inputs = (request.fields ?? []).map(({ label, choices }) => {
    const list = `choices-${++lists}`;
    const input = h("input", { list });
    const options = h(
      "datalist",
      { id: list },
      choices.map((value) => h("option", { value })),
    );
    card.append(h("label", {}, label, input, options));
    return input;
  });
  const outcome = outcomeLine();
  const reason = h("input", { placeholder: "Why not (optional)", "aria-label": "Why it is denied" });
  const allow = (/** @type {boolean} */ always) => () =>
    answer({ action: "allow", request: request.id, always, answers: inputs.map((input) => input.value) });
  const deny = () => answer({ action: "deny", request: request.id, reason: reason.value });
  const yes = actionButton(inputs.length ? "Answer" : "Allow once", outcome, allow(false), {
    class: "primary",
  });
  const no = actionButton("Deny", outcome, deny);
  for (const [index, input] of inputs.entries()) {
    const next = inputs[index + 1];
    onEnter(input, () => (next ? next.focus() : yes.click()));
  }
  onEnter(reason, () => no.click());
  card.append(
    h(
      "div",
      { class: "actions" },
      yes,
      request.prefix && actionButton(`Always allow ${request.prefix}`, outcome, allow(true)),
      h("span", { class: "denial" }, no, reason),
    ),
    outcome,
  );
  return card;
}
