// Writes the HTML reports of three fleets, and uses each in Chromium.
// Run by ci/checks/html: report.cjs GPUGATE CHROMIUM WORK_FOLDER SCREENSHOT_FOLDER
"use strict";
const assert = require("node:assert/strict");
const { spawnSync } = require("node:child_process");
const fs = require("node:fs");
const { chromium } = require("playwright-core");

/** @typedef {import("playwright-core").Page} Page */
/** @typedef {[name: string, capability: string, gib: number]} Gpu */

const [gpugate, executablePath, work, screenshots] = process.argv.slice(2);
const SCREEN = { width: 1100, height: 800 };
/** Text that would change the page if it were taken for HTML. */
const MARKUP = `</script><!--<script><img src=x onerror="document.title='run'">&amp;`;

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
 * Writes the HTML report of `machines`, some of which must fail, and gives its URL.
 * @param {string} name
 * @param {object[]} machines
 * @param {string[]} flags
 */
function report(name, machines, ...flags) {
  const input = machines.map((snapshot) => JSON.stringify(snapshot)).join("\n");
  const words = ["check", "--from", "-", "--quiet", `--report=html=${work}/${name}`];
  const run = spawnSync(gpugate, [...words, ...flags], { input, encoding: "utf8" });
  assert.equal(run.status, 1, run.stderr);
  return `file://${work}/${name}`;
}

/** 9,999 machines, of which one in a hundred has an old driver and one in a thousand a small GPU. */
function fleet() {
  /** @type {Gpu[]} */
  const [h100, t4] = [["NVIDIA H100 80GB HBM3", "9.0", 79], ["Tesla T4", "7.5", 15]];
  return Array.from({ length: 9999 }, (_, index) => {
    const number = index + 1;
    if (number % 1000 === 3) return machine(`n${number}`, "13.0", [h100, t4]);
    return machine(`n${number}`, number % 100 === 2 ? "12.2" : "13.0", Array(8).fill(h100));
  });
}

/** 200 nodes made from a real H200's snapshot, ten of which each have another fault. */
function cluster() {
  const real = fs.readFileSync(`${__dirname}/../../../fixtures/snapshots/h200.json`, "utf8");
  const nodes = Array.from({ length: 200 }, (_, position) => {
    const node = { ...JSON.parse(real), machine: `n${position + 1}` };
    const platform = node.backends.cuda.platforms[0];
    const indices = [...Array(8).keys()];
    platform.devices = indices.map((index) => ({ facts: {
      ...platform.devices[0].facts, nvlink_count: 18, vbios_version: "96.00.A5.00.01", temperature: 30 + (position + index) % 40,
      uuid: `GPU-${String(position + 1).padStart(8, "0")}-0000-4000-8000-00000000000${index}`,
      pci_address: `0000:${(0x18 + index * 0x11).toString(16)}:00.0`,
    } }));
    platform.links = indices.flatMap((b) => indices.slice(0, b).map((a) => ({ between: [a, b], nvlink: true, peer: true })));
    return node;
  });
  /** @param {number} number */
  const driver = (number) => nodes[number - 1].backends.cuda.platforms[0];
  driver(7).facts.driver_version = "580.65.06";
  driver(17).devices[3].facts.pcie_width = 4;
  driver(33).devices[5].facts.nvlink_count = 12;
  for (const device of driver(58).devices) device.facts.ecc = false;
  nodes[70].host.memory /= 2;
  driver(96).devices.pop();
  driver(120).links[3].nvlink = false;
  driver(144).devices[0].facts.uncorrected_errors = 4;
  driver(171).devices[7].facts.vbios_version = "96.00.74.00.0D";
  nodes[199].backends.cuda = { status: "crashed" };
  return nodes;
}

/**
 * @param {Page} page
 * @param {string} url
 */
async function useCluster(page, url) {
  /** @param {string} id */
  const rows = (id) => page.locator(`#${id} tbody tr`).allInnerTexts();
  /** @param {string} selector */
  const box = async (selector) => (await page.locator(selector).last().boundingBox()) ?? assert.fail(selector);
  await page.goto(url);
  assert.equal(await page.textContent("h1"), "200 machines: 191 passed, 8 failed, 1 unknown");
  const share = (await box("#totals .fail")).width / (await box("#totals")).width;
  assert.ok(Math.abs(share - 8 / 200) < 0.005, `the failures' share of the bar is ${share}`);
  assert.deepEqual(await page.locator("h2").allTextContents(), ["What is wrong", "Drift", "Inventory", "Machines"]);

  const reasons = await rows("reasons");
  assert.deepEqual(reasons.map((row) => row.slice(0, 7)), [...Array(8).fill("FAILURE"), "UNKNOWN"]);
  assert.match(reasons[1], /pcie_width is 4, needs >= 16\s+n17\s+device 3 \(0000:4b:00.0\)/);
  const last = await box("#reasons tbody tr");
  assert.ok(last.y + last.height <= SCREEN.height, "every reason is on the first screen");
  const drifted = await page.locator("#drift code").allTextContents();
  assert.deepEqual(drifted.sort(), [7, 17, 33, 58, 71, 96, 120, 144, 171, 200].map((number) => `n${number}`).sort());
  assert.deepEqual((await rows("inventory")).map((row) => row.replace(/\s+/g, " ")), [
    "NVIDIA H200 CUDA driver 580.178.04 1583 198 machines: n[1-6,8-199]",
    "NVIDIA H200 CUDA driver 580.65.06 8 n7",
  ]);

  const background = () => page.evaluate(() => getComputedStyle(document.body).backgroundColor);
  assert.equal(await background(), "rgb(255, 255, 255)");
  await page.screenshot({ path: `${screenshots}/fleet-report.png` });
  await page.click(".machine:nth-child(2) td");
  assert.match(await page.innerText(".details"), /3: NVIDIA H200\s+0000:4b:00.0, GPU-00000017-\S+3\s+INVALID/);
  await page.emulateMedia({ colorScheme: "dark" });
  assert.equal(await background(), "rgb(18, 22, 28)");
  const clip = { x: 0, y: 0, width: SCREEN.width, height: 2200 };
  await page.screenshot({ path: `${screenshots}/fleet-report-dark.png`, fullPage: true, clip });
  await page.fill("#filter", "gpu-00000033");
  assert.deepEqual(await page.locator(".machine th").allTextContents(), ["n33"]);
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
  assert.deepEqual(await page.locator("#machines thead th").allTextContents(), ["Machine", "cuda-12", "training"]);

  assert.deepEqual((await names()).slice(0, 3), ["n2", "n3", "n102"]);
  await page.click(".machine:nth-child(2) td");
  assert.match(await page.innerText(".details"), /1: Tesla T4\s+INVALID\s+memory is 15 GiB, needs >= 39 GiB/);

  await page.click("#next");
  assert.deepEqual((await names()).slice(9, 12), ["n9902", "n10000", "n1"]);
  await page.fill("#filter", "tesla");
  assert.equal(await count(), "1-10 of 10");
  await page.fill("#filter", "no such thing");
  assert.equal(await count(), "No machine matches");
  await page.fill("#filter", "");
  await page.selectOption("#verdict", "unknown");
  assert.deepEqual(await names(), ["n10000"]);
  assert.match(await page.innerText(".machine"), /sent no snapshot/);
  await page.selectOption("#verdict", "");
  await page.click("#machines thead >> text=training");
  assert.match(await page.innerText(".machine:nth-child(100) td:last-child"), /^FAILURE/);

  await page.reload();
  /** @param {string[]} keys */
  const press = async (...keys) => {
    for (const key of keys) await page.keyboard.press(key);
  };
  await page.focus("#filter");
  await press("n", "9", "9", "9", "Tab", "Tab", "Enter", "Enter");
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
async function useReportWithMarkup(page, url) {
  await page.goto(url);
  await page.click(".machine");
  assert.equal(await page.textContent(".machine th"), MARKUP);
  assert.ok((await page.textContent(".details"))?.includes(`0: ${MARKUP}`));
  for (const id of ["reasons", "drift", "inventory"]) assert.ok((await page.textContent(`#${id}`))?.includes(MARKUP), id);
  assert.equal(await page.locator("img").count(), 0);
  assert.equal(await page.title(), "gpugate report");
}

async function main() {
  fs.writeFileSync(`${work}/training.toml`,
    'cuda.min_count = 2\ncuda.platform.cuda_version = ">= 12.4"\ncuda.device.memory = ">= 39 GiB"\n');
  const hostile = { ...machine(MARKUP, "13.0", [[MARKUP, "9.0", 1]]), remarks: [MARKUP], host: { os_name: MARKUP } };
  const profiles = ["cuda-12", `${work}/training.toml`];
  const nodes = cluster();
  const good = nodes.slice(100, 110).map((node) => JSON.stringify(node)).join("\n");
  const pinned = spawnSync(gpugate, ["init", "--pin", "--from", "-"], { input: good, encoding: "utf8" });
  fs.writeFileSync(`${work}/node.toml`, `extends = ["cuda-healthy"]\n${pinned.stdout}`);
  const urls = [
    report("cluster.html", nodes, `${work}/node.toml`),
    report("fleet.html", fleet(), ...profiles, "--expect=n[1-10000]"),
    report("hostile.html", [hostile, machine("plain", "13.0", [["H100", "9.0", 80]]), hostile], ...profiles),
  ];

  const args = ["--disable-gpu", "--disable-quic", "--host-resolver-rules=MAP * ~NOTFOUND"];
  const browser = await chromium.launch({ executablePath, args });
  try {
    const page = await browser.newPage({ viewport: SCREEN, colorScheme: "light" });
    page.setDefaultTimeout(120_000);
    /** @type {string[]} */
    const errorsAndRequests = [];
    page.on("pageerror", (error) => errorsAndRequests.push(error.message));
    page.on("console", (message) => errorsAndRequests.push(message.text()));
    page.on("request", (request) => urls.includes(request.url()) || errorsAndRequests.push(request.url()));
    await useCluster(page, urls[0]);
    await useFleet(page, urls[1]);
    await useReportWithMarkup(page, urls[2]);
    assert.deepEqual(errorsAndRequests, []);
    console.log("ok: html");
  } finally {
    await browser.close();
  }
}

main().catch((error) => {
  console.error(error);
  process.exitCode = 1;
});
