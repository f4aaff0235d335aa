// Shows the command that a visitor should run to make a report.

import { byId, copy, fill, make, prose } from "./dom";
import type { Backend } from "./types";

/**
 * How each system joins the tools' commands and collects their output. Errors are collected too, since a broken
 * driver's complaint is the most useful part of a report.
 */
const SYSTEMS = {
  windows: {
    separator: " & ",
    ending: "2>&1 | clip",
    steps: "Open Command Prompt (not PowerShell) and run this. It copies its own output, ready to paste below.",
  },
  linux: {
    separator: "; ",
    ending: "> gpu.txt 2>&1",
    steps: "Run this in a terminal. It writes `gpu.txt`, which you can drop on this page.",
  },
  macos: {
    separator: "; ",
    ending: "2>&1 | pbcopy",
    steps: "Run this in Terminal. It copies its own output, ready to paste below.",
  },
};
type System = keyof typeof SYSTEMS;

/** The backends whose tools the command runs. */
let backends: Backend[] = [];

/** Draws the command and the list of its tools, for the operating system that is selected. */
function show(): void {
  const checked = byId("systems").querySelector(":checked") as HTMLInputElement;
  const { separator, ending, steps } = SYSTEMS[checked.value as System];
  const commandOf = (backend: Backend) => (checked.value === "windows" && backend.windows_command) || backend.command;
  const commands = backends.map(commandOf).join(separator);
  fill(byId("steps"), prose(steps));
  fill(byId("command"), commands && `${backends.length > 1 ? `(${commands})` : commands} ${ending}`);
  const row = (backend: Backend) => {
    const { title, vendor } = backend;
    const use = vendor ? `${title}, on ${vendor} GPUs. It comes with ${vendor}'s software.` : `${title}, on any GPU.`;
    return [make("dt", "", make("code", "", commandOf(backend))), make("dd", "", use)];
  };
  fill(byId("tools"), backends.map(row));
}

/** Shows the command for the backends that a profile needs, or for all if it names none. */
export function showCommand(all: Backend[], needed: string[]): void {
  const wanted = all.filter((backend) => needed.length === 0 || needed.includes(backend.key));
  // The vendors' backends come first.
  backends = wanted.sort((left, right) => Number(!left.vendor) - Number(!right.vendor));
  show();
}

/** Guesses the visitor's operating system, and connects the buttons. */
export function setUpCommand(): void {
  const agent = navigator.userAgent;
  const guess: System = /Windows/.test(agent) ? "windows" : /Macintosh/.test(agent) ? "macos" : "linux";
  byId<HTMLInputElement>(`system-${guess}`).checked = true;
  byId("systems").onchange = show;
  byId("copy-command").onclick = () => copy(byId("command").textContent ?? "", "The command is copied.");
  show();
}
