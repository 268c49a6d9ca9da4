// The viewer's frame: the lists on one side, and on the other what the address names.

import { fill, h, reconcile } from "./dom.js";
import { Needs, TaskList } from "./list.js";
import { TerminalList, TerminalPane, TreePane } from "./machinery.js";
import { ask, listen } from "./server.js";
import { Spending } from "./spending.js";
import { TaskPane } from "./task.js";

const MOST_WARNINGS = 3;

/** @type {World | null} */
let world = null;
/** @type {Pane | null} */
let pane = null;
let selected = "";

const [needs, tasks, terminals, spending] = [
  new Needs(redraw),
  new TaskList(redraw),
  new TerminalList(),
  new Spending(),
];
const daemon = h("a", { href: "#tree", class: "daemon" });
const back = h("a", { href: "#", class: "back" }, "‹ All tasks");
const lost = h("p", { class: "banner problem", role: "alert", hidden: true });
const warnings = h("div");
const empty = h(
  "section",
  { class: "empty", hidden: true },
  h("h2", {}, "No tasks yet"),
  h("p", {}, "Start one in your project, and it appears here as it runs:"),
  h("pre", {}, 'supervise "fix the failing test"'),
  h("p", {}, "Or try it with no agent or account:"),
  h("pre", {}, 'supervise mock --bg "count 20; run date"'),
);
const place = h("p", { class: "hint place" });
const side = h("aside", {}, needs.element, terminals.element, tasks.element, empty, place);
const main = h("main", { tabindex: "-1" });
document.body.append(
  h("header", { class: "top" }, h("h1", {}, h("a", { href: "#" }, "supervise")), back, spending.link, daemon),
  lost,
  warnings,
  h("div", { class: "panes" }, side, main),
);

/** @returns {void} */
function redraw() {
  if (!world) return;
  const count = needs.update(world);
  if (lost.hidden) document.title = count ? `(${count}) Needs you · supervise` : "supervise";
  back.textContent = count ? `‹ ${count} need${count === 1 ? "s" : ""} you` : "‹ All tasks";
  tasks.update(world, selected);
  terminals.update(world, selected);
  spending.update(world);
  pane?.update(world);
  empty.hidden = world.rows.size > 0;
  document.body.classList.toggle("is-empty", !empty.hidden);
  place.textContent = `Reading ${world.state_dir}${world.can_act ? "" : ", and changing nothing"}`;
  daemon.textContent = world.tree ? "Daemon running" : "No daemon";
  daemon.classList.toggle("is-up", world.tree !== null);
  const said = world.warnings.slice(0, MOST_WARNINGS);
  const unsaid = world.warnings.length - said.length;
  if (unsaid) said.push(`And ${unsaid} more.`);
  reconcile(
    warnings,
    said.map((warning) => [warning, "", () => h("p", { class: "banner remark" }, warning)]),
  );
}

/** @returns {void} */
function navigate() {
  const [kind, id = ""] = location.hash.slice(1).split("/");
  pane?.close();
  pane =
    kind === "task"
      ? new TaskPane(id)
      : kind === "terminal"
        ? new TerminalPane(id)
        : kind === "tree"
          ? new TreePane()
          : null;
  selected = id;
  const keys = h(
    "p",
    { class: "hint" },
    h("kbd", {}, "j"),
    " ",
    h("kbd", {}, "k"),
    " move, ",
    h("kbd", {}, "/"),
    " filters, ",
    h("kbd", {}, "Esc"),
    " goes back",
  );
  fill(main, [
    pane?.element ??
      h("div", { class: "unchosen" }, spending.element, h("p", {}, "Choose a task to follow it."), keys),
  ]);
  document.body.classList.toggle("has-pane", pane !== null || kind === "spending");
  redraw();
  if (side.offsetWidth === 0) main.focus();
}

/**
 * @param {Overview} news
 * @returns {void}
 */
function hearOverview({ is_whole, rows, removed, ...surroundings }) {
  const known = is_whole || !world ? new Map() : world.rows;
  for (const id of removed) known.delete(id);
  for (const row of rows) known.set(row.id, row);
  world = { ...surroundings, rows: known };
  lost.hidden = true;
  redraw();
}

/** @returns {Promise<void>} */
async function explainBreak() {
  const reason = await ask("/api/spending").then(
    () => "",
    (/** @type {Error} */ error) => error.message,
  );
  lost.textContent = `What you see is no longer live. ${reason}`;
  lost.hidden = reason === "";
  if (reason) document.title = "Disconnected · supervise";
}

addEventListener("hashchange", navigate);
addEventListener("keydown", (event) => {
  const field =
    event.target instanceof HTMLElement && event.target.matches("input, textarea, select")
      ? event.target
      : null;
  if (event.key === "Escape" && field) field.blur();
  if (field || event.ctrlKey || event.metaKey || event.altKey) return;
  if (event.key === "Escape") location.hash = "";
  if (event.key === "/") {
    event.preventDefault();
    tasks.search.focus();
  }
  if (event.key === "j" || event.key === "k") {
    const rows = [...side.querySelectorAll(/** @type {"a"} */ ("a.row"))];
    const next = rows[rows.findIndex((row) => row.ariaCurrent) + (event.key === "j" ? 1 : -1)];
    next?.focus();
    next?.click();
  }
});
// The token has been traded for a cookie.
if (location.search) history.replaceState(null, "", `/${location.hash}`);
// Today ends, and a failure grows old, with no news of either.
setInterval(redraw, 60_000);
navigate();
const first = document.getElementById("first");
first?.remove();
hearOverview(JSON.parse(first?.textContent ?? ""));
listen("/live/overview", () => ({}), hearOverview, explainBreak);
