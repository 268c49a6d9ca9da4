import assert from "node:assert/strict";
import { after, afterEach, before, beforeEach, test } from "node:test";
import { showBoard } from "./host.js";
import { HOSTILE, launchBrowser, until, World, watchedPage } from "./world.js";

let browser;
let world;
let page;
let faults;
before(async () => {
  browser = await launchBrowser();
});
after(() => browser.close());
beforeEach(async () => {
  world = new World();
  ({ page, faults } = await watchedPage(browser));
});
afterEach(async () => {
  await page.context().close();
  await world.end();
  assert.deepEqual(faults, []);
});

test("one task gets each answer, and another is followed and cancelled", async () => {
  const asking = await world.start("mock", "run date; run git status; run cat secret");
  const slow = await world.start("mock", "count 2; run date -u; count 5; sleep 600");
  const { board } = await showBoard(world, page);
  const [first, second] = ["cat secret", "sleep 600"].map((hasText) => board.locator("article", { hasText }));

  await first.getByRole("button", { name: "Allow once" }).click();
  await first.getByRole("button", { name: "Always allow git status" }).click();
  await first.locator(".request pre", { hasText: "cat secret" }).waitFor();
  await first.getByRole("button", { name: "Deny" }).click();
  await first.getByText("done, denied").waitFor();
  await second.locator("summary.row").click();
  await second.getByText("line 2").waitFor();
  await world.run("approve", slow);
  await second.getByText("line 5").waitFor();
  await second.getByRole("button", { name: "Cancel" }).click();

  await second.locator(".badge", { hasText: "canceled" }).waitFor();
  assert.deepEqual((await world.record(asking)).denials, [{ tool: "Bash", detail: "cat secret" }]);
  assert.match(await world.run("permissions"), /git status/);
});

test("hostile text stays text", async () => {
  await world.run("mock", `say ${HOSTILE}`);
  const { board } = await showBoard(world, page);

  await board.locator("summary.row", { hasText: "<img src=x onerror" }).click();

  await board.locator(".prose", { hasText: "click (javascript:" }).waitFor();
  assert.equal(await board.locator("body img, body script, a[href^=javascript]").count(), 0);
});

test("it follows the host's theme, slows down when idle and pauses when hidden", async () => {
  const { board, calls } = await showBoard(world, page, "dark");
  const paper = () => board.locator("body").evaluate((body) => getComputedStyle(body).backgroundColor);
  await board.getByText("No tasks yet").waitFor();
  assert.equal(await paper(), "rgb(22, 24, 29)");
  await page.evaluate(() => window.bridge.setHostContext({ theme: "light" }));
  await until(async () => (await paper()) === "rgb(255, 255, 255)");

  // What the board asks of its clock is noted, and then run by hand.
  await board.locator("body").evaluate(() => {
    window.timers = [];
    window.setTimeout = (run, delay) => window.timers.push({ run, delay });
    document.dispatchEvent(new Event("visibilitychange"));
  });
  const frame = page.frames()[1];
  const nextDelay = async () => {
    await until(() => frame.evaluate(() => window.timers.length));
    return frame.evaluate(() => window.timers.at(-1).delay);
  };
  const fire = () => frame.evaluate(() => window.timers.splice(0).at(-1).run());
  assert.equal(await nextDelay(), 8000);
  await world.start("mock", "sleep 600");
  await fire();
  assert.equal(await nextDelay(), 2000);

  await frame.evaluate(() => Object.defineProperty(document, "hidden", { value: true }));
  const made = calls.length;
  await fire();
  assert.deepEqual([calls.length, await frame.evaluate(() => window.timers.length)], [made, 0]);
});

test("a row that moves keeps its place in the transcript, and a board that is torn down asks no more", async () => {
  const older = await world.start("mock", "count 100; sleep 600");
  const newer = await world.start("mock", "sleep 601");
  const { board, calls } = await showBoard(world, page);
  await board.locator("summary.row", { hasText: "count 100" }).click();
  await board.getByText("line 100").waitFor();
  await board.locator(".lines").evaluate((lines) => lines.scrollTo(0, 500));
  await board.locator(".lines").focus();

  await world.run("cancel", newer);

  await board.locator("article:last-child .badge", { hasText: "canceled" }).waitFor();
  const place = (lines) => [lines.scrollTop, lines === document.activeElement];
  assert.deepEqual(await board.locator(".lines").evaluate(place), [500, true]);
  await world.run("cancel", older);
  await board.locator("article:last-child .line.failed").waitFor();
  await page.evaluate(() => window.bridge.teardownResource({}));
  const made = calls.length;
  await board.locator("body").evaluate(() => document.dispatchEvent(new Event("visibilitychange")));
  await page.evaluate(() => window.bridge.teardownResource({}));
  assert.equal(calls.length, made);
});

test("a host that is not paired is told why it sees nothing", async () => {
  await world.run("pair", "--label", "another");

  const { board } = await showBoard(world, page);

  await board.getByText("supervise is paired").waitFor();
  await board.getByText("The tasks cannot be listed").waitFor();
});
