import assert from "node:assert/strict";
import { after, afterEach, before, beforeEach, test } from "node:test";
import { showBoard } from "./host.js";
import { HOSTILE, launchBrowser, World, watchedPage } from "./world.js";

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
  while ((await paper()) !== "rgb(255, 255, 255)");

  // What the board asks of its clock is noted, and then run by hand.
  await board.locator("body").evaluate(() => {
    window.timers = [];
    window.setTimeout = (run, delay) => window.timers.push({ run, delay });
    document.dispatchEvent(new Event("visibilitychange"));
  });
  const frame = page.frames()[1];
  const nextDelay = async () => {
    while (!(await frame.evaluate(() => window.timers.length)));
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
