// The viewer in Chromium, with 1,000 tasks and a transcript of 200,000 lines.
// SUPERVISE_BIN=target/release/supervise npm run bench

import { execFileSync } from "node:child_process";
import { open } from "node:fs/promises";
import { join } from "node:path";
import { launchBrowser, World, watchedPage } from "../tests/browser/world.js";

const [TASKS, LINES, LOADS, NEW_LINES, FRAMES] = [1000, 200_000, 11, 100, 600];

function report(what, samples) {
  const sorted = samples.toSorted((one, other) => one - other);
  const at = (share) => sorted[Math.floor(share * (sorted.length - 1))].toFixed(1);
  console.log(`${what}: median ${at(0.5)} ms, 95th percentile ${at(0.95)}, worst ${at(1)}`);
}

/** Runs in the page. `shown(text)` gives the time at which the first frame with that text was drawn. */
function watchForText() {
  window.shown = (selector, text) =>
    new Promise((done) => {
      const look = () => {
        if (![...document.querySelectorAll(selector)].at(-1)?.textContent.includes(text)) return;
        observer.disconnect();
        requestAnimationFrame(() => setTimeout(() => done(performance.now())));
      };
      const observer = new MutationObserver(look);
      observer.observe(document, { childList: true, subtree: true });
      look();
    });
}

const [world, browser] = [new World(), await launchBrowser()];
try {
  const pipe = join(world.root, "lines");
  execFileSync("mkfifo", [pipe]);
  world.agent("brief", "echo Finished.");
  world.agent(
    "wordy",
    `seq -f 'line %.0f of a long transcript, with \`code\` in it' ${LINES}; exec cat ${pipe}`,
  );
  const request = await world.mcp();
  for (let number = 1; number < TASKS; number++) {
    await request("tools/call", {
      name: "agent_run_task",
      arguments: { agent: "brief", prompt: `Chore number ${number}` },
    });
  }
  const id = await world.start("wordy", "Say a lot");
  const agent = await open(pipe, "w");
  const address = await world.viewer();

  const [lists, transcripts] = [[], []];
  let page;
  for (let load = 0; load < LOADS; load++) {
    await page?.context().close();
    ({ page } = await watchedPage(browser));
    await page.addInitScript(watchForText);
    await page.addInitScript((last) => {
      window.firsts = Promise.all([window.shown(".row", "Chore"), window.shown(".prose", last)]);
    }, `line ${LINES} `);
    await page.goto(`${address}#task/${id}`);
    const [list, transcript] = await page.evaluate(() => window.firsts);
    lists.push(list);
    transcripts.push(transcript);
  }
  report("navigation to the list drawn", lists);
  report("navigation to the transcript's end drawn", transcripts);

  const delays = [];
  for (let number = 0; number < NEW_LINES; number++) {
    await page.evaluate((text) => {
      window.next = window.shown(".prose", text).then(() => Date.now());
    }, `news ${number}.`);
    const written = Date.now();
    await agent.write(`news ${number}.\n`);
    delays.push((await page.evaluate(() => window.next)) - written);
    // So that lines come at every phase of a frame.
    await page.waitForTimeout(20 + (number % 17));
  }
  report("the agent's write to its line drawn", delays);

  const { gaps, pixels } = await page.evaluate(async (frames) => {
    const [lines, gaps] = [document.querySelector(".lines"), []];
    let [last, pixels] = [await new Promise(requestAnimationFrame), 0];
    while (gaps.length < frames) {
      pixels += Math.min(300, lines.scrollTop);
      lines.scrollTop -= 300;
      const now = await new Promise(requestAnimationFrame);
      gaps.push(now - last);
      last = now;
    }
    return { gaps, pixels };
  }, FRAMES);
  report(`between frames, scrolling back ${pixels} of ${300 * FRAMES} pixels asked for`, gaps);
  await agent.close();
} finally {
  await browser.close();
  await world.end();
}
