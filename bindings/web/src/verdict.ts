// Shows the answer in a few words, at the top of the result.

import { type Child, disclosure, make, mark, prose, sentence, type Tone } from "./dom";
import type { Brief, Builtin, Checkup, Judged, Result, Verdict } from "./types";

export function banner(tone: Tone, headline: string, ...children: Child[]): HTMLElement {
  const heading = make("h2", { id: "headline", tabIndex: -1 }, headline);
  return make("div", `banner ${tone}`, mark(tone), make("div", "", heading, children));
}

/** Shows the brief report. A label that repeats is shown once. */
export function briefList(brief: Brief): Child {
  const row = ([label, text]: Brief[number], index: number) => [
    brief[index - 1]?.[0] !== label && make("dt", "", label),
    make("dd", "", label === "Found" ? text : sentence(text)),
  ];
  return brief.length > 0 && make("dl", "brief", brief.map(row));
}

function checkupBanner({ verdict, summary }: Checkup): HTMLElement {
  if (verdict === "pass") {
    return banner("pass", "Your GPU looks ready", make("p", "", "The report shows a usable GPU, and nothing wrong."));
  }
  const headline = verdict === "fail" ? "Something needs fixing" : "This report does not tell";
  return banner(verdict, headline, make("p", "", sentence(summary)));
}

/** Lists each device, and whatever else has findings. As in the text report, an invalid platform has no devices. */
function technicalDetails(verdict: Verdict, titleOf: (backend: string) => string): Child {
  const finding = ({ message, hint, severity }: Judged["findings"][number]) =>
    make("p", "", severity === "error" ? "" : `${severity}: `, prose(message), hint && make("small", "", prose(hint)));
  const row = (name: string, judged: Judged) =>
    make("li", "", mark(judged.verdict), make("div", "", make("strong", "", name), judged.findings.map(finding)));
  const errors = verdict.findings.filter(({ severity }) => severity === "error").map(({ outcome }) => outcome);
  const hostVerdict = errors.includes("fail") ? "fail" : errors.includes("unknown") ? "unknown" : "pass";
  const rows = verdict.findings.length > 0 ? [row("This computer", { ...verdict, verdict: hostVerdict })] : [];
  for (const [key, backend] of Object.entries(verdict.backends)) {
    for (const platform of backend.platforms) {
      if (platform.findings.length > 0) rows.push(row(platform.name ?? titleOf(key), platform));
      for (const device of platform.verdict === "fail" ? [] : platform.devices) {
        rows.push(row(`${device.name ?? "A device"} (${titleOf(key)})`, device));
      }
    }
    if (backend.findings.length > 0) rows.push(row(titleOf(key), backend));
  }
  return rows.length > 0 && disclosure("findings", false, "Technical details", make("ul", "rows", rows));
}

/** Makes the banner for the profile's verdict, or for doctor's if there is no profile. */
export function verdictBanner(
  { check, checkup }: Result,
  builtin: Builtin | undefined,
  titleOf: (backend: string) => string,
): HTMLElement {
  if (!check) return checkupBanner(checkup);
  const { verdict } = check.verdict;
  const headlines = {
    pass: "Yes, this computer meets the requirements",
    fail: "No, not as this computer is now",
    unknown: "This report does not tell",
  };
  const unchecked = verdict === "pass" ? (builtin?.unchecked ?? []) : [];
  return banner(
    verdict,
    headlines[verdict],
    briefList(check.brief),
    technicalDetails(check.verdict, titleOf),
    unchecked.length > 0 &&
      disclosure(
        "unchecked",
        false,
        "Some things are not checked",
        make("ul", "bullets", unchecked.map((text) => make("li", "", prose(text)))),
      ),
  );
}

export function unreadableBanner(why: string, formats: string | null): HTMLElement {
  if (!formats) return banner("note", "This cannot be read", make("p", "", sentence(why)));
  const advice = [
    "Paste the output of the command in step 1, whole and as text. A screenshot cannot be read.",
    "If it only says that a command was not found, install that tool. " +
      "A vendor's own comes with its driver, so then the driver is missing, or the GPU is another vendor's.",
  ];
  return banner(
    "note",
    "There is no GPU report in this",
    make("ul", "bullets", advice.map((text) => make("li", "", text))),
    disclosure("formats", false, "What can be read", make("p", "", `${formats}.`)),
  );
}
