// A transcript of any length. Only a window of it is in the page, and that moves as the reader scrolls.

import { fill, h } from "./dom.js";

const PAGE_LINES = 200;
/** A prompt of more lines is folded. */
const SHORT_PROMPT = 8;
const MOST_LINES = 1600;
/** In pixels: more is loaded this far ahead of the reader, and this near to the end counts as being there. */
const AHEAD = 1200;
const AT_END = 24;
/** In milliseconds: prose that came in pieces is read again as a whole after this. */
const MEND_AFTER = 400;

/**
 * @param {Prose} node
 * @returns {Child}
 */
function proseOf(node) {
  if (typeof node === "string") return node;
  const link = node.href ? { href: node.href, title: node.href, target: "_blank", rel: "noreferrer" } : {};
  return h(node.tag, { ...link, start: node.start?.toString() }, node.children.map(proseOf));
}

/**
 * A tool's output is folded under its call.
 * @param {HTMLElement} chunk
 * @param {Block} block
 * @returns {void}
 */
function addBlock(chunk, block) {
  const fold = (/** @type {string} */ call) => {
    const first = call.split("\n", 1)[0] ?? "";
    const whole = (first !== call || call.length > 60) && h("pre", { class: "call" }, call);
    return chunk.appendChild(h("details", { class: "tool" }, h("summary", {}, first.slice(0, 300)), whole));
  };
  if ("prose" in block) {
    chunk.append(h("div", { class: "prose" }, block.prose.map(proseOf)));
  } else if (block.kind === "Tool") {
    fold(block.text);
  } else if (block.kind === "ToolResult" || block.kind === "ToolFailure") {
    // Of calls made together, nothing says whose output this is.
    const last = chunk.lastElementChild;
    const isOneOfSeveral =
      !last?.querySelector(".output") && last?.previousElementSibling?.matches(".tool:not(:has(.output))");
    const call = last?.matches(".tool") && !isOneOfSeveral ? last : fold("output");
    const output = call.querySelector(".output") ?? call.appendChild(h("pre", { class: "output" }));
    output.append(`${block.text}\n`);
    if (block.kind === "ToolFailure") call.classList.add("has-failed");
  } else if (block.kind === "Text") {
    for (const line of block.text.split("\n")) chunk.append(h("div", { class: "line raw" }, line));
  } else if (block.kind === "Prompt" && block.text.split("\n", SHORT_PROMPT + 1).length > SHORT_PROMPT) {
    const first = block.text.split("\n", 1)[0] ?? "";
    chunk.append(
      h("details", { class: "line prompt" }, h("summary", {}, first), block.text.slice(first.length + 1)),
    );
  } else {
    chunk.append(h("div", { class: `line ${block.kind.toLowerCase()}` }, block.text));
  }
}

/** @typedef {{from: number, to: number, element: HTMLElement, isTorn?: boolean}} Chunk */

export class Transcript {
  /** @type {Chunk[]} */
  #chunks = [];
  #total = 0;
  #follows = true;
  #isLoading = false;
  #lastTop = 0;
  #load;
  #lines = h("div", { class: "lines", tabindex: "0", role: "region", "aria-label": "Transcript" });
  #problem = h("p", { class: "outcome problem", role: "status" });
  #latest = h(
    "button",
    { type: "button", class: "latest", hidden: true, onclick: () => this.toEnd() },
    "↓ Latest",
  );
  element = h("div", { class: "transcript" }, this.#lines, this.#problem, this.#latest);

  /** @param {(since?: number, until?: number) => Promise<Stretch>} load With no arguments, the last page. */
  constructor(load) {
    this.#load = load;
    this.#lines.addEventListener("scroll", () => this.#scrolled(), { passive: true });
    this.#lines.addEventListener("keydown", (event) => {
      if (event.key !== "End" && event.key !== "Home") return;
      // The browser's own scroll would go on after the jump.
      event.preventDefault();
      this.#jump(event.key === "Home" ? 0 : undefined);
    });
    new ResizeObserver(() => this.#settle()).observe(this.#lines);
  }

  /** The line after the last that has been heard of. @returns {number} */
  get total() {
    return this.#total;
  }

  /** @returns {Promise<void>} */
  toEnd() {
    return this.#jump(undefined);
  }

  /**
   * New lines. They are drawn only if they carry on from what is shown, or the reader is following.
   * @param {Stretch} stretch
   * @returns {void}
   */
  hear(stretch) {
    this.#total = Math.max(this.#total, stretch.to_line);
    const end = this.#chunks.at(-1)?.to ?? 0;
    if (stretch.to_line <= end) return;
    if (stretch.from_line > end && this.#follows) this.#clear();
    const carriesOn = stretch.from_line === end || this.#chunks.length === 0;
    if (carriesOn && (this.#follows || this.#size() < MOST_LINES)) this.#append(stretch);
    this.#settle();
  }

  /**
   * @param {number | undefined} line
   * @returns {Promise<void>}
   */
  async #jump(line) {
    const stretch = await this.#fetch(line, line === undefined ? undefined : line + PAGE_LINES);
    if (!stretch) return;
    this.#follows = line === undefined;
    this.#clear();
    this.#append(stretch);
    this.#scrollTo(0);
    this.#settle();
  }

  /**
   * @param {number | undefined} since
   * @param {number | undefined} until
   * @returns {Promise<Stretch | null>}
   */
  async #fetch(since, until) {
    try {
      const stretch = await this.#load(since, until);
      this.#problem.textContent = "";
      this.#total = Math.max(this.#total, stretch.total_lines);
      return stretch;
    } catch (error) {
      this.#problem.textContent = error instanceof Error ? error.message : String(error);
      return null;
    }
  }

  /** @returns {number} */
  #size() {
    return (this.#chunks.at(-1)?.to ?? 0) - (this.#chunks[0]?.from ?? 0);
  }

  /** @returns {number} */
  #below() {
    return this.#lines.scrollHeight - this.#lines.scrollTop - this.#lines.clientHeight;
  }

  /** @returns {void} */
  #clear() {
    this.#chunks = [];
    this.#lines.replaceChildren();
  }

  /**
   * @param {number} top
   * @returns {void}
   */
  #scrollTo(top) {
    this.#lines.scrollTop = top;
    this.#lastTop = this.#lines.scrollTop;
  }

  /**
   * @param {Stretch} stretch
   * @returns {void}
   */
  #append({ from_line, to_line, blocks }) {
    let chunk = this.#chunks.at(-1);
    if (!chunk || to_line - chunk.from > PAGE_LINES) {
      chunk = { from: from_line, to: from_line, element: this.#lines.appendChild(h("div")) };
      this.#chunks.push(chunk);
    }
    const carriesProseOn =
      blocks[0] && "prose" in blocks[0] && chunk.element.lastElementChild?.matches(".prose");
    if (carriesProseOn && !chunk.isTorn) this.#mend(chunk);
    for (const block of blocks) addBlock(chunk.element, block);
    chunk.to = to_line;
    while (this.#size() > MOST_LINES) {
      const height = this.#chunks[0]?.element.offsetHeight ?? 0;
      const top = this.#lines.scrollTop;
      // Most lines may show nothing, and what is dropped too soon is only loaded again.
      const above = this.#follows ? this.#lines.scrollHeight - this.#lines.clientHeight : top;
      if (above - height < AHEAD) break;
      this.#chunks.shift()?.element.remove();
      this.#scrollTo(top - height);
    }
  }

  /**
   * A code block or a table that comes a line at a time is none until its lines are parsed together.
   * @param {Chunk} chunk
   * @returns {Promise<void>}
   */
  async #mend(chunk) {
    chunk.isTorn = true;
    await new Promise((resolve) => setTimeout(resolve, MEND_AFTER));
    const { from, to, element } = chunk;
    const pieces = [...element.children];
    chunk.isTorn = false;
    const stretch = element.isConnected ? await this.#load(from, to).catch(() => null) : null;
    const isSelected = getSelection()?.type === "Range" && getSelection()?.containsNode(element, true);
    if (stretch?.to_line !== to || isSelected || !element.isConnected) return;
    // An earlier mending overtook this one.
    if (pieces.some((piece) => !piece.isConnected)) return chunk.isTorn ? undefined : this.#mend(chunk);
    // Only prose is replaced, so that what the reader has unfolded stays so.
    const wholes = stretch.blocks.flatMap((block) => ("prose" in block ? [block.prose] : []));
    const isProse = (/** @type {Element | undefined} */ piece) => piece?.matches(".prose");
    const starts = pieces.filter((piece, at) => isProse(piece) && !isProse(pieces[at - 1]));
    if (starts.length !== wholes.length) return;
    for (const [run, start] of starts.entries()) {
      const next = pieces.indexOf(start) + 1;
      if (isProse(pieces[next])) fill(start, (wholes[run] ?? []).map(proseOf));
      for (let at = next; isProse(pieces[at]); at++) pieces[at]?.remove();
    }
    this.#settle();
  }

  /**
   * @param {Stretch} stretch
   * @returns {void}
   */
  #prepend({ from_line, to_line, blocks }) {
    const [element, top] = [h("div"), this.#lines.scrollTop];
    for (const block of blocks) addBlock(element, block);
    this.#lines.prepend(element);
    this.#chunks.unshift({ from: from_line, to: to_line, element });
    this.#scrollTo(top + element.offsetHeight);
    while (
      this.#size() > MOST_LINES &&
      this.#below() - (this.#chunks.at(-1)?.element.offsetHeight ?? 0) > AHEAD
    ) {
      this.#chunks.pop()?.element.remove();
    }
  }

  /** @returns {void} */
  #scrolled() {
    const top = this.#lines.scrollTop;
    if (this.#below() <= AT_END && this.#chunks.at(-1)?.to === this.#total) this.#follows = true;
    else if (top < this.#lastTop) this.#follows = false;
    this.#lastTop = top;
    this.#settle();
  }

  /** Keeps to the end if the reader is there, and loads what they are about to reach. @returns {Promise<void>} */
  async #settle() {
    // A scroll whose event has not come yet must not be overruled.
    if (this.#lines.scrollTop < this.#lastTop && this.#below() > AT_END) this.#follows = false;
    if (this.#follows) this.#scrollTo(this.#lines.scrollHeight);
    if (this.#follows && document.activeElement === this.#latest) this.#lines.focus({ preventScroll: true });
    this.#latest.hidden = this.#follows;
    const [first, last] = [this.#chunks[0], this.#chunks.at(-1)];
    if (!first || !last || this.#isLoading || this.#lines.clientHeight === 0) return;
    const [from, to] = [first.from, last.to];
    const needsLater = to < this.#total && this.#below() < AHEAD;
    const needsEarlier = from > 0 && this.#lines.scrollTop < (this.#follows ? 1 : AHEAD);
    if (!needsLater && !needsEarlier) return;
    this.#isLoading = true;
    const stretch = await (needsLater
      ? this.#fetch(to, to + PAGE_LINES)
      : this.#fetch(Math.max(0, from - PAGE_LINES), from));
    this.#isLoading = false;
    if (!stretch || stretch.from_line === stretch.to_line) return;
    if (stretch.from_line === this.#chunks.at(-1)?.to) this.#append(stretch);
    else if (stretch.to_line === this.#chunks[0]?.from) this.#prepend(stretch);
    else if (first === this.#chunks[0] && to === this.#chunks.at(-1)?.to) return;
    this.#settle();
  }
}
