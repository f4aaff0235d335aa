// The functions that the scripts of ci/checks/web share. Their first arguments are GPUGATE CHROMIUM PAGE.
"use strict";
const assert = require("node:assert/strict");
const { spawnSync } = require("node:child_process");
const { pathToFileURL } = require("node:url");
const { chromium } = require("playwright-core");

/** @typedef {import("playwright-core").Page} Page */

const [gpugate, executablePath, pageFile, ...scriptArguments] = process.argv.slice(2);
const url = pathToFileURL(pageFile).href;

/**
 * Runs the gpugate command with these arguments.
 * @param {string[]} words
 * @param {string} [input]
 */
function runGpugate(words, input) {
  return spawnSync(gpugate, words, { input, encoding: "utf8", maxBuffer: 2 ** 28 });
}

/**
 * Waits for the page's answer, and gives its verdict, or an empty string if it has none.
 * @param {Page} page
 */
function verdict(page) {
  return page.getAttribute('#result[aria-busy="false"]', "data-verdict");
}

/**
 * Pastes copies of `text` that add up to `mebibytes`, and gives the milliseconds until the page draws again.
 * @param {Page} page
 * @param {string} text
 * @param {number} mebibytes
 * @returns {Promise<number>}
 */
function pasteRepeatedly(page, text, mebibytes) {
  return page.evaluate(
    ([text, mebibytes]) => {
      const clipboardData = new DataTransfer();
      clipboardData.setData("text/plain", text.repeat((mebibytes * 2 ** 20) / text.length));
      const started = performance.now();
      document.getElementById("report")?.dispatchEvent(new ClipboardEvent("paste", { clipboardData, bubbles: true }));
      return new Promise((done) => requestAnimationFrame(() => setTimeout(() => done(performance.now() - started))));
    },
    /** @type {const} */ ([text, mebibytes]),
  );
}

/**
 * Opens the page in Chromium and calls `use` on it. It fails on any error in the page, and on any request but
 * those for the page itself and its worker.
 * @param {(page: Page) => Promise<void>} use
 */
async function inBrowser(use) {
  const args = ["--disable-gpu", "--disable-quic", "--host-resolver-rules=MAP * ~NOTFOUND , EXCLUDE 127.0.0.1"];
  const browser = await chromium.launch({ executablePath, args });
  try {
    const permissions = ["clipboard-read", "clipboard-write"];
    const context = await browser.newContext({ viewport: { width: 1240, height: 900 }, colorScheme: "light", permissions });
    context.setDefaultTimeout(120_000);
    /** @type {string[]} */
    const errorsAndRequests = [];
    context.on("weberror", (error) => errorsAndRequests.push(error.error().message));
    context.on("console", (message) => errorsAndRequests.push(message.text()));
    context.on("request", (request) => {
      if (!request.isNavigationRequest() && !request.url().startsWith("blob:")) errorsAndRequests.push(request.url());
    });
    const page = await context.newPage();
    await page.goto(url);
    await verdict(page);
    await use(page);
    assert.deepEqual(errorsAndRequests, []);
  } catch (error) {
    console.error(error);
    process.exitCode = 1;
  } finally {
    await browser.close();
  }
}

module.exports = { inBrowser, pageFile, pasteRepeatedly, runGpugate, scriptArguments, url, verdict };
