// What the scripts of ci/web share. Their first arguments are GPUGATE CHROMIUM PAGE.
"use strict";
const assert = require("node:assert/strict");
const { spawnSync } = require("node:child_process");
const { pathToFileURL } = require("node:url");
const { chromium } = require("playwright-core");

/** @typedef {import("playwright-core").Page} Page */

const [gpugate, executablePath, file, ...rest] = process.argv.slice(2);
const url = pathToFileURL(file).href;

/**
 * @param {string[]} words
 * @param {string} [input]
 */
function command(words, input) {
  return spawnSync(gpugate, words, { input, encoding: "utf8", maxBuffer: 2 ** 28 });
}

/**
 * Waits for the answer. It is empty if the page gives no verdict.
 * @param {Page} page
 */
function verdict(page) {
  return page.getAttribute('#result[aria-busy="false"]', "data-verdict");
}

/**
 * Fails on any error in the page, and on any request but for the page itself and its worker.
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
    const mishaps = [];
    context.on("weberror", (error) => mishaps.push(error.error().message));
    context.on("console", (message) => mishaps.push(message.text()));
    context.on("request", (request) => {
      if (!request.isNavigationRequest() && !request.url().startsWith("blob:")) mishaps.push(request.url());
    });
    const page = await context.newPage();
    await page.goto(url);
    await verdict(page);
    await use(page);
    assert.deepEqual(mishaps, []);
  } catch (error) {
    console.error(error);
    process.exitCode = 1;
  } finally {
    await browser.close();
  }
}

module.exports = { command, file, inBrowser, rest, url, verdict };
