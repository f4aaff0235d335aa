// Times the page from a paste to its result, and fails if a goal is missed.
// Run by `ci/bench BINARY page`, through ci/checks/web: time.cjs GPUGATE CHROMIUM PAGE FIXTURES
"use strict";
const assert = require("node:assert/strict");
const fs = require("node:fs");
const { inBrowser, pasteRepeatedly, scriptArguments } = require("./browser.cjs");

const [fixtures] = scriptArguments;
const RUNS = 9;
/** Each report with its goal in milliseconds. vulkaninfo's is five times as long as the others. */
const GOALS = { "h100/smi-q.txt": 100, "h100/clinfo.txt": 100, "h200/torch-collect-env.txt": 100, "h200/vulkaninfo.txt": 250 };
/** The longest that a paste past the size limit may keep the page from drawing, in milliseconds. */
const FREEZE_GOAL = 2000;

/** @param {string} name */
const readReport = (name) => fs.readFileSync(`${fixtures}/reports/${name}`, "utf8");

/**
 * Pastes `text`, and gives the milliseconds until the page shows a result.
 * @param {import("playwright-core").Page} page
 * @param {string} text
 * @returns {Promise<number>}
 */
function timePaste(page, text) {
  return page.evaluate((text) => {
    const [started, clipboardData] = [performance.now(), new DataTransfer()];
    clipboardData.setData("text/plain", text);
    document.dispatchEvent(new ClipboardEvent("paste", { clipboardData }));
    return new Promise((done) => {
      const observer = new MutationObserver(() => done(performance.now() - started));
      observer.observe(document.getElementById("about") ?? document, { childList: true });
    });
  }, text);
}

inBrowser(async (page) => {
  /** @type {string[]} */
  const missed = [];
  /** @type {(work: string, time: number, goal: number) => void} */
  const printRow = (work, time, goal) => {
    console.log(`| ${work} | ${time.toFixed(1)} ms | its goal | ${goal} ms | ${(time / goal).toFixed(3)} |`);
    if (time >= goal) missed.push(work);
  };
  // No visitor pastes sooner, and meanwhile the library compiles its patterns.
  await page.waitForTimeout(1000);
  for (const [name, goal] of Object.entries(GOALS)) {
    const times = [];
    while (times.length < RUNS) times.push(await timePaste(page, readReport(name)));
    times.sort((left, right) => left - right);
    printRow(`the page, from pasting ${name} to the result`, times[Math.floor(RUNS / 2)], goal);
  }
  printRow("the page, frozen by a paste of 17 MiB", await pasteRepeatedly(page, readReport("h100/smi-q.txt"), 17), FREEZE_GOAL);
  assert.deepEqual(missed, [], "these goals were missed");
});
