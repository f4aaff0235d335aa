// The command that a visitor is told to run.

import { byId, copy, fill, make, prose } from "./dom";
import type { Backend } from "./types";

/** Errors are kept too: a broken driver's complaint is the most useful part of a report. */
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

let backends: Backend[] = [];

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

/** Only the tools that a profile needs; all of them if it names no backend. */
export function showCommand(all: Backend[], needed: string[]): void {
  const own = all.filter((backend) => needed.length === 0 || needed.includes(backend.key));
  backends = own.sort((one, other) => Number(!one.vendor) - Number(!other.vendor));
  show();
}

export function setUpCommand(): void {
  const agent = navigator.userAgent;
  const guess: System = /Windows/.test(agent) ? "windows" : /Macintosh/.test(agent) ? "macos" : "linux";
  byId<HTMLInputElement>(`system-${guess}`).checked = true;
  byId("systems").onchange = show;
  byId("copy-command").onclick = () => copy(byId("command").textContent ?? "", "The command is copied.");
  show();
}
