// Run by ci/web: compare.cjs GPUGATE CHROMIUM PAGE REPORT...
// The page's verdict against `doctor`, its list of programs against `pick`, and chosen profiles against `check`.
"use strict";
const assert = require("node:assert/strict");
const { command, inBrowser, rest: reports, verdict } = require("./browser.cjs");

/** @typedef {{profile: string, verdict: string}[]} Results */

/**
 * `null` for input that the command refuses.
 * @param {string[]} words
 * @param {string} report
 * @returns {{verdict: string, results: Results} | null}
 */
function ask(words, report) {
  const run = command([...words, "--format=json", `--from=${report}`]);
  return run.status === 2 ? null : JSON.parse(run.stdout);
}

/** @param {Results} results */
const worst = (results) => ["fail", "unknown", "pass"].find((word) => results.some((own) => own.verdict === word));

inBrowser(async (page) => {
  assert.ok(reports.length > 0, "name some reports");
  const [programs, others] = await Promise.all(
    [1, 2].map((group) => page.locator(`#program optgroup:nth-of-type(${group}) option`).allTextContents()),
  );
  // Every report meets other ones, so that many reports cover them all.
  const all = [...programs, ...others];
  const chosenFor = (/** @type {number} */ index) => all.filter((_, at) => at % 8 === index % 8);
  let [compared, refused, differences] = [0, 0, 0];
  for (const [index, report] of reports.entries()) {
    /** @type {(what: string, ofPage: unknown, ofCommand: unknown) => void} */
    const compare = (what, ofPage, ofCommand) => {
      compared++;
      if (ofPage === ofCommand) return;
      differences++;
      console.log(`${report}: ${what}: the page says "${ofPage}", and the command "${ofCommand}"`);
    };
    await page.selectOption("#program", "");
    await page.setInputFiles("#files", report);
    const doctor = ask(["doctor"], report);
    compare("doctor", await verdict(page), doctor?.verdict ?? "");
    if (!doctor) {
      refused++;
      continue;
    }
    // `pick` takes one machine.
    if (doctor.results.length === 1) {
      const listed = await page.$$eval("#programs .chip", (chips) =>
        Object.fromEntries(chips.map((chip) => [chip.textContent, chip.closest("details")?.id])),
      );
      const { results } = ask(["pick", ...programs], report) ?? assert.fail(report);
      for (const own of results) compare(`pick ${own.profile}`, listed[own.profile], `programs-${own.verdict}`);
    }
    const { results } = ask(["check", ...chosenFor(index)], report) ?? assert.fail(report);
    for (const name of chosenFor(index)) {
      await page.selectOption("#program", name);
      compare(`check ${name}`, await verdict(page), worst(results.filter((own) => own.profile === name)));
    }
  }
  console.log(`${reports.length} files (${refused} unreadable), ${compared} verdicts, ${differences} differ`);
  assert.equal(differences, 0);
});
