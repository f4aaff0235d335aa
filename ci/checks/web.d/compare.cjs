// Run by ci/checks/web: compare.cjs GPUGATE CHROMIUM PAGE REPORT...
// Compares the page's verdict with `doctor`, its list of programs with `pick`, and chosen profiles with `check`.
"use strict";
const assert = require("node:assert/strict");
const { inBrowser, runGpugate, scriptArguments: reports, verdict } = require("./browser.cjs");

/** @typedef {{profile: string, verdict: string}[]} Results */

/**
 * Gives the command's JSON for a report, or `null` if the command refuses the report.
 * @param {string[]} words
 * @param {string} report
 * @returns {{verdict: string, results: Results} | null}
 */
function commandJson(words, report) {
  const run = runGpugate([...words, "--format=json", `--from=${report}`]);
  return run.status === 2 ? null : JSON.parse(run.stdout);
}

/** @param {Results} results */
const worst = (results) => ["fail", "unknown", "pass"].find((word) => results.some((result) => result.verdict === word));

inBrowser(async (page) => {
  assert.ok(reports.length > 0, "name some reports");
  const [programs, others] = await Promise.all(
    [1, 2].map((group) => page.locator(`#program optgroup:nth-of-type(${group}) option`).allTextContents()),
  );
  // Each report is judged by another eighth of the profiles, so that eight reports cover them all.
  const all = [...programs, ...others];
  const chosenFor = (/** @type {number} */ index) => all.filter((_, position) => position % 8 === index % 8);
  let [compared, refused, differences] = [0, 0, 0];
  for (const [index, report] of reports.entries()) {
    /** @type {(what: string, pageVerdict: unknown, commandVerdict: unknown) => void} */
    const compare = (what, pageVerdict, commandVerdict) => {
      compared++;
      if (pageVerdict === commandVerdict) return;
      differences++;
      console.log(`${report}: ${what}: the page says "${pageVerdict}", and the command "${commandVerdict}"`);
    };
    await page.selectOption("#program", "");
    await page.setInputFiles("#files", report);
    const doctor = commandJson(["doctor"], report);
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
      const { results } = commandJson(["pick", ...programs], report) ?? assert.fail(report);
      for (const result of results) compare(`pick ${result.profile}`, listed[result.profile], `programs-${result.verdict}`);
    }
    const { results } = commandJson(["check", ...chosenFor(index)], report) ?? assert.fail(report);
    for (const name of chosenFor(index)) {
      await page.selectOption("#program", name);
      compare(`check ${name}`, await verdict(page), worst(results.filter((result) => result.profile === name)));
    }
  }
  console.log(`${reports.length} files (${refused} unreadable), ${compared} verdicts, ${differences} differ`);
  assert.equal(differences, 0);
});
