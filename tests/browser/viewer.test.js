import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import { existsSync, openSync, readFileSync, rmSync, writeFileSync, writeSync } from "node:fs";
import { join } from "node:path";
import { after, before, test } from "node:test";
import { HOSTILE, launchBrowser, until, World, watchedPage } from "./world.js";

let browser;
before(async () => {
  browser = await launchBrowser();
});
after(() => browser.close());

function story(name, body, options) {
  test(name, async () => {
    const [world, { page, faults }] = [new World(), await watchedPage(browser, options)];
    try {
      await body(world, page);
      assert.deepEqual(faults, []);
    } finally {
      await page.context().close();
      await world.end();
    }
  });
}

const button = (scope, name) => scope.getByRole("button", { name, exact: true });
const numbersShown = async (page) =>
  (await page.locator(".lines").innerText()).match(/(?<=line )\d+/g).map(Number);
const isUnbroken = (numbers) => numbers.every((number, at) => number === numbers[0] + at);

story("it starts empty, and one task is approved and another cancelled", async (world, page) => {
  await page.goto(await world.viewer());
  await page.getByText("No tasks yet").waitFor();
  const asking = await world.start("mock", "run date; run git status");
  const slow = await world.start("mock", "sleep 600");

  await page.waitForFunction(() => document.title.startsWith("(1)"));
  await button(page, "Allow once").click();
  await button(page, "Always allow git status").click();
  await page.locator(".row", { hasText: "sleep 600" }).click();
  await button(page, "Cancel").click();

  await page.locator("main .badge", { hasText: "canceled" }).waitFor();
  await page.locator(".row .badge", { hasText: "done" }).waitFor();
  assert.deepEqual(
    [(await world.record(asking)).denials, (await world.record(slow)).status],
    [[], "canceled"],
  );
  assert.match(await world.run("permissions"), /git status/);
  assert.match(
    readFileSync(join(world.state, "audit.jsonl"), "utf8"),
    /"decision":"approved","by":\{"front":"web"/,
  );
  assert.equal(await page.title(), "supervise");
});

story(
  "by keyboard at a phone's width: deny, send, read the diff and undo",
  async (world, page) => {
    const id = await world.start("mock", "run date");
    await page.goto(await world.viewer());

    await page.getByLabel("Why it is denied").fill("not today");
    await button(page, "Deny").press("Enter");
    await page.locator(".row .badge", { hasText: "denied" }).waitFor();
    await page.keyboard.press("j");
    await page.getByLabel("Message").fill("write note.txt hello");
    await page.keyboard.press("Enter");
    await page.locator(".line.done", { hasText: "Wrote note.txt" }).waitFor();
    await button(page, "Diff").press("Enter");
    await page.getByLabel("Turn").selectOption("2");
    await page.locator(".added", { hasText: "+hello" }).waitFor();
    await button(page, "Undo turn").press("Enter");

    await page.getByText("removed: note.txt").waitFor();
    assert.equal(existsSync(join(world.project, "note.txt")), false);
    assert.match(await world.run("logs", id), /not today/);
    assert.equal(await page.evaluate(() => document.documentElement.scrollWidth), 390);
  },
  { viewport: { width: 390, height: 800 } },
);

story(
  "the tail follows until the reader scrolls up, and a dropped connection leaves no gap",
  async (world, page) => {
    const id = await world.start("mock", "count 3000");
    await world.run("wait", id);
    world.agent("counter", 'seq -f "line %.0f" $(cat $HOME/range)');
    let [sockets, isCut] = [[], false];
    await page.routeWebSocket(/live/, (socket) =>
      isCut ? socket.close() : sockets.push(socket) && socket.connectToServer(),
    );
    await page.goto(await world.viewer());
    await page.locator(".row").click();
    const isAtEnd = () =>
      page
        .locator(".lines")
        .evaluate((lines) => lines.scrollHeight - lines.scrollTop - lines.clientHeight < 30);
    await page.getByText("line 3000").waitFor();
    assert.ok(await isAtEnd());

    await page.locator(".lines").hover();
    await until(async () => (await numbersShown(page))[0] <= 500 || page.mouse.wheel(0, -3000));
    const earlier = await numbersShown(page);
    assert.ok(isUnbroken(earlier) && earlier.length < 2200);
    await world.run("-r", id, "say unseen");
    await button(page, "↓ Latest").click();
    await page.locator(".line.done", { hasText: "unseen" }).waitFor();

    isCut = true;
    for (const socket of sockets) await socket.close();
    writeFileSync(join(world.root, "range"), "3001 3050");
    await world.run("counter", "-r", id, "go on");
    isCut = false;
    await page.locator(".prose", { hasText: "line 3050" }).waitFor();
    const prose = (await page.locator(".prose").allInnerTexts()).join("\n");
    assert.ok(isUnbroken(prose.match(/(?<=line )\d+/g).map(Number)) && (await isAtEnd()));
  },
);

story("hostile text stays text, and Markdown is drawn", async (world, page) => {
  world.agent(
    "echo",
    `printf '%s\\n' "$1" '' '**bold** and [docs](https://example.invalid/)'; echo "$1" >'<b onclick=x>.html'`,
  );
  await world.run("echo", HOSTILE);
  await world.start("mock", "run echo '<img src=x>'");
  await page.goto(await world.viewer());
  await page.locator(".request pre", { hasText: "<img src=x>" }).waitFor();
  await page.locator(".row", { hasText: "<img src=x onerror" }).click();

  await page.locator(".prose strong", { hasText: "bold" }).waitFor();
  assert.match(
    await page.locator(".prose").innerText(),
    /<script>.*click \(javascript:.*\[image\] pixel.*\\u\{202e\}/s,
  );
  const links = await page.locator(".prose a").evaluateAll((all) => all.map((link) => link.protocol));
  assert.deepEqual(links, ["https:", "https:"]);
  await button(page, "Diff").click();
  await page.locator(".file summary", { hasText: "<b onclick=x>.html" }).waitFor();
  await page.locator(".added", { hasText: "<script>" }).waitFor();
  assert.equal(await page.locator("body img, body script, [onclick]").count(), 0);
});

story(
  "failed checks and password prompts need you, and terminals and the tree are live",
  async (world, page) => {
    await page.goto(await world.viewer());
    await world.run("mock", "say done", "--verify", "echo two is not three; false", "--rounds", "1");
    await world.run(
      "term",
      "spawn",
      "read go; printf '\\033[31mred alert\\033[0m Password: '; /bin/stty -echo; read word",
    );
    await page.locator(".row", { hasText: "read go" }).click();
    await page.locator(".screen div").first().waitFor();
    await world.run("term", "send", "s1", "go");

    await page.waitForFunction(() => document.title.startsWith("(2)"));
    const colour = await page
      .locator(".screen span", { hasText: "red alert" })
      .evaluate((span) => span.style.color);
    assert.equal(colour, "rgb(205, 49, 49)");
    await page.locator(".card a", { hasText: "say done" }).click();
    await button(page, "Checks").click();
    await page.locator(".judged pre", { hasText: "two is not three" }).waitFor();
    await button(page, "Dismiss").click();
    await page.waitForFunction(() => document.title.startsWith("(1)"));
    await page.getByText("Daemon running").click();
    await world.run("daemon", "crash", "audit");
    await page.locator(".branch", { hasText: "audit" }).getByText("1 restart").waitFor();
  },
);

story(
  "with no daemon it shows history, names a damaged record, filters, and can be read-only",
  async (world, page) => {
    world.agent("plain", "echo Finished.");
    await world.run("plain", "tidy the imports");
    await world.start("mock", "run date");
    await world.run("daemon", "stop");
    writeFileSync(join(world.state, "tasks/task-9-00000000.json"), "{");
    await page.goto(await world.viewer("--no-token"));

    await page.getByText("it is damaged").waitFor();
    await page.locator(".row", { hasText: "interrupted" }).waitFor();
    await page.getByLabel("Filter by agent").selectOption("plain");
    await page.getByText("1 of 2 tasks · cost unknown").waitFor();
    await page.locator(".row").click();
    await page.locator(".prose", { hasText: "Finished." }).waitFor();
    await page.getByLabel("Filter by text").fill("nothing like it");
    await page.getByText("0 of 2 tasks").waitFor();
    assert.match(await world.run("daemon", "status"), /no daemon/);

    await world.start("mock", "run date");
    await page.getByText("supervise approve req-").waitFor();
    assert.equal(await page.getByRole("button", { name: /Allow|Undo|Send/ }).count(), 0);
  },
);

const asks = (tool_name, input) => ({
  type: "control_request",
  request_id: "r",
  request: { subtype: "can_use_tool", tool_name, input },
});
const says = (type, ...content) => ({ type, message: { content } });

story("a link on another site opens it, and the token leaves the address", async (world, page) => {
  const address = await world.viewer();
  const elsewhere = address.replace("127.0.0.1", "127.0.0.10").replace(/\?.*/, "");
  await page.route(elsewhere, (route) =>
    route.fulfill({ contentType: "text/html", body: `<a href="${address}">open</a>` }),
  );
  await page.goto(elsewhere);

  await page.getByText("open").click();

  await page.getByText("No tasks yet").waitFor();
  assert.equal(new URL(page.url()).search, "");
});

story(
  "it follows the daemon through a crash, a stop and the loss of the state directory",
  async (world, page) => {
    await page.goto(await world.viewer());
    const faults = [() => world.run("daemon", "crash", "registry"), () => world.run("daemon", "stop")];
    for (const fault of faults) {
      await world.start("mock", "run date");
      await button(page, "Allow once").waitFor();
      await fault();
      await button(page, "Allow once").waitFor({ state: "detached" });
    }
    await page.getByText("No daemon").waitFor();

    rmSync(world.state, { recursive: true });

    await page.getByText("No tasks yet").waitFor();
    await world.start("mock", "run date");
    await button(page, "Allow once").waitFor();
  },
);

story("a terminal or a task that is not there is said to be so", async (world, page) => {
  await world.run("term", "spawn", "echo last words; read word");
  await page.goto(`${await world.viewer()}#terminal/s7`);
  await page.getByText("This terminal is closed").waitFor();
  await page.locator(".row").click();
  await page.locator(".screen", { hasText: "last words" }).waitFor();
  await world.run("term", "close", "s1");
  await page.getByText("This terminal is closed").waitFor();

  await page.evaluate(() => location.assign("#task/task-9-00000000"));

  await page.getByText("There is no such task").waitFor();
  assert.equal(await button(page, "Diff").count(), 0);
});

story("a huge edit is shown, and a later request never takes an earlier one's place", async (world, page) => {
  const first = await world.start("mock", "say hello");
  await world.run("wait", first);
  world.claude(asks("Write", { file_path: "/elsewhere/big", content: `${"\n".repeat(130_000)}last\n` }));
  await world.start("claude", "--new", "write a lot");
  await page.goto(await world.viewer());
  await page.locator(".card .added").last().filter({ hasText: "+last" }).waitFor();

  await world.start("-r", first, "run date");

  await page.locator(".card:last-child .title", { hasText: "say hello" }).waitFor();
  assert.equal(await page.locator(".card").count(), 2);
});

story(
  "questions are answered by keyboard, and no call is blamed for another's failure",
  async (world, page) => {
    const call = (id, file_path) => ({ type: "tool_use", id, name: "Read", input: { file_path } });
    const options = [{ label: "red" }, { label: "blue" }];
    world.claude(
      says("assistant", call("1", "missing"), call("2", "present")),
      says("user", { type: "tool_result", tool_use_id: "1", content: "no such file", is_error: true }),
      asks("AskUserQuestion", { questions: [{ question: "Which colour?", options }, { question: "Why?" }] }),
    );
    const id = await world.start("claude", "ask me");
    await page.goto(`${await world.viewer()}#task/${id}`);
    assert.equal(await page.locator(".has-failed summary").innerText(), "output");

    await page.locator("main").getByLabel("Which colour?").fill("blue");
    await page.keyboard.press("Enter");
    await page.keyboard.type("it is calm\n");

    await page.locator("main .badge", { hasText: "running" }).waitFor();
    assert.ok(await page.locator(".pane").evaluate((pane) => pane === document.activeElement));
    const heard = join(world.root, "heard");
    await until(
      () =>
        existsSync(heard) &&
        readFileSync(heard, "utf8").includes('"Which colour?":"blue","Why?":"it is calm"'),
    );
  },
);

story("a code block and a table that come a line at a time are drawn whole", async (world, page) => {
  world.agent("drip", 'while read -r line; do echo "$line"; done <>$HOME/pipe');
  execFileSync("mkfifo", [join(world.root, "pipe")]);
  const pipe = openSync(join(world.root, "pipe"), "r+");
  await page.goto(`${await world.viewer()}#task/${await world.start("drip", "go")}`);

  for (const line of ["```", "# one", "*two*", "```", "", "|a|b|", "|-|-|", "|three|four|"]) {
    writeSync(pipe, `${line}\n`);
    if (/\w\w/.test(line)) await page.locator(".prose", { hasText: /\w+/.exec(line)[0] }).waitFor();
  }

  await page.locator(".prose td", { hasText: "four" }).waitFor();
  await until(async () => (await page.locator(".prose pre").allTextContents()).join() === "# one\n*two*\n");
});

story("Home and End jump through a flood, and leave no gap", async (world, page) => {
  world.agent("flood", 'echo line 0; read go <$HOME/pipe; seq -f "line %.0f" 50000');
  execFileSync("mkfifo", [join(world.root, "pipe")]);
  const pipe = openSync(join(world.root, "pipe"), "r+");
  await page.goto(`${await world.viewer()}#task/${await world.start("flood", "go")}`);
  await button(page, "Raw").click();
  await page.locator(".raw", { hasText: "line 0" }).waitFor();

  writeSync(pipe, "\n");

  for (const [key, line] of [
    ["Shift", "line 50000"],
    ["Home", "line 0"],
    ["End", "line 50000"],
  ]) {
    await page.locator(".lines").press(key);
    await page.getByText(line, { exact: true }).waitFor();
    assert.ok(isUnbroken(await numbersShown(page)));
  }
});
