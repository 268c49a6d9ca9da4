// A small chart of spending, by day and agent.

import { dollars, fill, h } from "./dom.js";
import { ask } from "./server.js";

const TINTS = 6;

export class Spending {
  #drawnFor = "";
  #isAsking = false;
  link = h("a", { href: "#spending", class: "today" });
  element = h("section", { class: "spending", "aria-label": "Spending", hidden: true });

  /**
   * @param {World} world
   * @returns {Promise<void>}
   */
  async update(world) {
    let total = 0;
    for (const row of world.rows.values()) total += row.cost_usd ?? 0;
    const version = `${total} ${new Date().getDate()}`;
    if (this.#isAsking || version === this.#drawnFor) return;
    [this.#isAsking, this.#drawnFor] = [true, version];
    /** @type {[string, Record<string, number>][]} */
    const days = await ask("/api/spending").catch(() => []);
    this.#isAsking = false;
    const sum = (/** @type {number[]} */ amounts) => amounts.reduce((one, other) => one + other, 0);
    const totals = days.map(([, spent]) => sum(Object.values(spent)));
    const agents = [...new Set(days.flatMap(([, spent]) => Object.keys(spent)))].sort();
    const tint = (/** @type {string} */ agent) => `tint-${agents.indexOf(agent) % TINTS}`;
    const bars = days.map(([day, spent]) => {
      const parts = Object.entries(spent);
      const title = `${day}: ${parts.map(([agent, amount]) => `${agent} ${dollars(amount)}`).join(", ") || "nothing"}`;
      const pieces = parts.map(([agent, amount]) => {
        const piece = h("span", { class: tint(agent) });
        piece.style.height = `${(100 * amount) / Math.max(...totals)}%`;
        return piece;
      });
      return h("div", { title, role: "img", "aria-label": title }, ...pieces);
    });
    const key = (/** @type {string} */ agent) =>
      h(
        "span",
        {},
        h("i", { class: tint(agent) }),
        `${agent} ${dollars(sum(days.map(([, spent]) => spent[agent] ?? 0)))}`,
      );
    fill(this.element, [
      h("h2", {}, `${dollars(sum(totals))} in ${days.length} days`),
      h("p", { class: "hint" }, "Agents that report no cost are not counted."),
      h("div", { class: "bars" }, ...bars),
      h("p", { class: "axis hint" }, h("span", {}, days[0]?.[0]), h("span", {}, "today")),
      h("p", { class: "keys" }, ...agents.map(key)),
    ]);
    this.link.textContent = agents.length ? `${dollars(totals.at(-1) ?? 0)} today` : "";
    this.element.hidden = agents.length === 0;
    return this.update(world);
  }
}
