// Run by ci/html: report.cjs GPUGATE CHROMIUM WORK_FOLDER SCREENSHOT_FOLDER
"use strict";
const assert = require("node:assert/strict");
const { spawnSync } = require("node:child_process");
const fs = require("node:fs");
const { chromium } = require("playwright-core");

/** @typedef {import("playwright-core").Page} Page */
/** @typedef {[name: string, capability: string, gib: number]} Gpu */

const [gpugate, executablePath, work, screenshots] = process.argv.slice(2);
const HOSTILE = `</script><!--<script><img src=x onerror="document.title='run'">&amp;`;

/**
 * @param {string} name
 * @param {string} cuda
 * @param {Gpu[]} gpus
 */
function machine(name, cuda, gpus) {
  const devices = gpus.map(([name, capability, gib]) =>
    ({ facts: { name, compute_capability: capability, memory: gib * 2 ** 30 } }));
  const platforms = [{ facts: { cuda_version: cuda }, devices }];
  return { schema: 1, machine: name, host: { os_name: "Ubuntu 24.04" }, backends: { cuda: { status: "ok", platforms } } };
}

/**
 * @param {string} name
 * @param {object[]} machines
 * @param {string[]} flags
 */
function report(name, machines, ...flags) {
  const input = machines.map((one) => JSON.stringify(one)).join("\n");
  const words = ["check", "cuda-12", `${work}/training.toml`, "--from", "-", "--quiet", `--report=html=${work}/${name}`];
  const run = spawnSync(gpugate, [...words, ...flags], { input, encoding: "utf8" });
  assert.equal(run.status, 1, run.stderr);
  return `file://${work}/${name}`;
}

function fleet() {
  /** @type {Gpu[]} */
  const [h100, t4] = [["NVIDIA H100 80GB HBM3", "9.0", 79], ["Tesla T4", "7.5", 15]];
  return Array.from({ length: 9999 }, (_, index) => {
    const number = index + 1;
    if (number % 1000 === 3) return machine(`n${number}`, "13.0", [h100, t4]);
    return machine(`n${number}`, number % 100 === 2 ? "12.2" : "13.0", Array(8).fill(h100));
  });
}

/**
 * @param {Page} page
 * @param {string} url
 */
async function useFleet(page, url) {
  const names = () => page.locator(".machine th").allTextContents();
  const count = () => page.textContent("#count");
  const started = Date.now();
  await page.goto(url);
  assert.equal(await count(), "1-100 of 10000");
  console.log(`10,000 machines: ${fs.statSync(new URL(url)).size} bytes, shown in ${Date.now() - started} ms`);
  assert.equal(await page.textContent("h1"), "10000 machines: 9889 passed, 110 failed, 1 unknown");
  assert.deepEqual(await page.locator("thead th").allTextContents(), ["Machine", "cuda-12", "training"]);

  await page.click(".machine:nth-child(3) td");
  assert.match(await page.innerText(".details"), /1: Tesla T4\s+INVALID\s+memory is 15 GiB, needs >= 39 GiB/);
  const paper = () => page.evaluate(() => getComputedStyle(document.body).backgroundColor);
  assert.equal(await paper(), "rgb(255, 255, 255)");
  await page.screenshot({ path: `${screenshots}/fleet-report.png` });
  await page.emulateMedia({ colorScheme: "dark" });
  assert.equal(await paper(), "rgb(18, 22, 28)");
  await page.screenshot({ path: `${screenshots}/fleet-report-dark.png` });

  await page.click("#next");
  assert.equal((await names())[0], "n101");
  await page.fill("#filter", "tesla");
  assert.equal(await count(), "1-10 of 10");
  await page.fill("#filter", "no such thing");
  assert.equal(await count(), "No machine matches");
  await page.fill("#filter", "");
  await page.selectOption("#verdict", "unknown");
  assert.deepEqual(await names(), ["n10000"]);
  assert.match(await page.innerText(".machine"), /sent no snapshot/);
  await page.selectOption("#verdict", "");
  await page.click("thead >> text=training");
  assert.match(await page.innerText(".machine:nth-child(100) td:last-child"), /^FAILURE/);

  await page.reload();
  /** @param {string[]} keys */
  const press = async (...keys) => {
    for (const key of keys) await page.keyboard.press(key);
  };
  await press("Tab", "n", "9", "9", "9", "Tab", "Tab", "Enter", "Enter");
  assert.deepEqual((await names()).slice(0, 2), ["n9999", "n9998"]);
  await press("Tab", "Tab", "Tab", "Enter");
  assert.equal(await page.locator(".details tr").count(), 16);
  await press("Space");
  assert.equal(await page.locator(".details").count(), 0);
}

/**
 * @param {Page} page
 * @param {string} url
 */
async function useHostile(page, url) {
  await page.goto(url);
  await page.click(".machine");
  assert.equal(await page.textContent(".machine th"), HOSTILE);
  assert.ok((await page.textContent(".details"))?.includes(`0: ${HOSTILE}`));
  assert.equal(await page.locator("img").count(), 0);
  assert.equal(await page.title(), "gpugate report");
}

async function main() {
  fs.writeFileSync(`${work}/training.toml`,
    'cuda.min_count = 2\ncuda.platform.cuda_version = ">= 12.4"\ncuda.device.memory = ">= 39 GiB"\n');
  const hostile = { ...machine(HOSTILE, "13.0", [[HOSTILE, "9.0", 1]]), remarks: [HOSTILE], host: { os_name: HOSTILE } };
  const urls = [report("fleet.html", fleet(), "--expect=n[1-10000]"), report("hostile.html", [hostile])];

  const args = ["--disable-gpu", "--disable-quic", "--host-resolver-rules=MAP * ~NOTFOUND"];
  const browser = await chromium.launch({ executablePath, args });
  try {
    const page = await browser.newPage({ viewport: { width: 1000, height: 560 }, colorScheme: "light" });
    page.setDefaultTimeout(120_000);
    /** @type {string[]} */
    const mishaps = [];
    page.on("pageerror", (error) => mishaps.push(error.message));
    page.on("console", (message) => mishaps.push(message.text()));
    page.on("request", (request) => urls.includes(request.url()) || mishaps.push(request.url()));
    await useFleet(page, urls[0]);
    await useHostile(page, urls[1]);
    assert.deepEqual(mishaps, []);
    console.log("ok: html");
  } finally {
    await browser.close();
  }
}

main().catch((error) => {
  console.error(error);
  process.exitCode = 1;
});
