// A scratch machine with the real binary, and Chromium.

import { execFile, spawn } from "node:child_process";
import { once } from "node:events";
import {
  existsSync,
  mkdirSync,
  mkdtempSync,
  realpathSync,
  rmSync,
  symlinkSync,
  writeFileSync,
} from "node:fs";
import { tmpdir } from "node:os";
import { delimiter, join, resolve } from "node:path";
import { createInterface } from "node:readline";
import { setTimeout } from "node:timers/promises";
import { chromium } from "playwright-core";

const DEADLINE = 60_000;
export const binary = resolve(
  process.env.SUPERVISE_BIN ?? join(process.env.CARGO_TARGET_DIR ?? "target", "debug/supervise"),
);

function onPath(...names) {
  const places = process.env.PATH.split(delimiter).flatMap((directory) =>
    names.map((name) => join(directory, name)),
  );
  return places.find(existsSync);
}

export function launchBrowser() {
  const executablePath = process.env.CHROMIUM ?? onPath("chromium", "chromium-browser", "google-chrome");
  return chromium.launch({ executablePath });
}

/** Asks again until the answer is yes, and fails at the deadline. */
export async function until(isSo) {
  const deadline = Date.now() + DEADLINE;
  while (!(await isSo())) {
    if (Date.now() > deadline) throw new Error(`it never came about: ${isSo}`);
    await setTimeout(10);
  }
}

export class World {
  root = realpathSync(mkdtempSync(join(tmpdir(), "pages-")));
  project = join(this.root, "project");
  state = join(this.root, ".supervise");
  env = { HOME: this.root, PATH: join(this.root, "bin"), SHELL: "/bin/sh", SUPERVISE_NOTIFY: "off" };
  #children = [];

  constructor() {
    for (const directory of [this.project, this.env.PATH, this.state]) mkdirSync(directory);
    for (const name of ["git", "cat", "date", "seq"]) symlinkSync(onPath(name), join(this.env.PATH, name));
  }

  /** A plain-text agent that runs this shell script. */
  agent(name, script) {
    writeFileSync(join(this.env.PATH, name), `#!/bin/sh\n${script}\n`, { mode: 0o755 });
    const entry = `[agents.${name}]\ncommand = ["${name}", "{{prompt}}"]\n`;
    writeFileSync(join(this.state, "config.toml"), entry, { flag: "a" });
  }

  /** A stand-in for Claude Code that sends these messages, keeps the next line that it is sent, and waits. */
  claude(...messages) {
    const lines = [{ type: "system", subtype: "init", session_id: "s" }, ...messages];
    writeFileSync(join(this.root, "said"), lines.map((line) => `${JSON.stringify(line)}\n`).join(""));
    const script = `while read -r line; do case $line in *'"type":"user"'*) break; esac; done
      cat $HOME/said; read -r line; printf %s "$line" >$HOME/heard; read -r line`;
    writeFileSync(join(this.env.PATH, "claude"), `#!/bin/sh\n${script}\n`, { mode: 0o755 });
  }

  /** Runs `supervise` to its end, and gives its stdout whatever its status. */
  run(...words) {
    return new Promise((done) => {
      const options = { cwd: this.project, env: this.env, maxBuffer: 1 << 30, timeout: 2 * DEADLINE };
      execFile(binary, words, options, (_, stdout) => done(stdout.trim())).stdin.end();
    });
  }

  start(...words) {
    return this.run("--bg", ...words);
  }

  async record(id) {
    return JSON.parse(await this.run("tasks", "--json", "-n", "0")).tasks.find((task) => task.task_id === id);
  }

  spawn(...words) {
    const child = spawn(binary, words, {
      cwd: this.project,
      env: this.env,
      stdio: ["pipe", "pipe", "ignore"],
    });
    this.#children.push(child);
    return { child, lines: createInterface(child.stdout) };
  }

  /** Starts the viewer, and gives its address. */
  async viewer(...flags) {
    const [line] = await once(this.spawn("ui", "--port", "0", ...flags).lines, "line", {
      signal: AbortSignal.timeout(DEADLINE),
    });
    return line.replace("viewer at ", "");
  }

  /** Starts `supervise mcp`, and gives a way to make requests. */
  async mcp() {
    const { child, lines } = this.spawn("mcp");
    const waiting = new Map();
    lines.on("line", (line) => waiting.get(JSON.parse(line).id)?.(JSON.parse(line).result));
    const send = (message) => child.stdin.write(`${JSON.stringify({ jsonrpc: "2.0", ...message })}\n`);
    const request = (method, params) =>
      new Promise((done) => send({ id: waiting.set(waiting.size + 1, done).size, method, params }));
    await request("initialize", {
      protocolVersion: "2025-11-25",
      capabilities: {},
      clientInfo: { name: "pages", version: "1" },
    });
    send({ method: "notifications/initialized" });
    return request;
  }

  async end() {
    for (const child of this.#children) child.kill();
    await this.run("daemon", "stop");
    rmSync(this.root, { recursive: true, maxRetries: 5 });
  }
}

/** A page that notes every request that leaves loopback, and every error. None of either is expected. */
export async function watchedPage(browser, options = {}) {
  const page = await (
    await browser.newContext({ viewport: { width: 1280, height: 800 }, ...options })
  ).newPage();
  const faults = [];
  page.setDefaultTimeout(DEADLINE);
  page.on("pageerror", (error) => faults.push(error.message));
  page.on(
    "console",
    (message) => /Content Security|Trusted/.test(message.text()) && faults.push(message.text()),
  );
  page.on(
    "request",
    (request) => /^https?:\/\/(?!127\.0\.0\.1)/.test(request.url()) && faults.push(request.url()),
  );
  return { page, faults };
}

export const HOSTILE = [
  '<img src=x onerror="document.title=1"><script>document.title=1</script>',
  "[click](javascript:document.title=1)",
  "![pixel](https://example.invalid/pixel.png)",
  "\u202egnp.exe",
].join(" ");
