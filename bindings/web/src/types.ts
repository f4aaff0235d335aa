// What passes between the page and the library. src/web/ writes and reads the JSON.

export type Outcome = "pass" | "fail" | "unknown";

export interface Backend {
  key: string;
  title: string;
  command: string;
  windows_command: string | null;
  vendor: string | null;
}

export interface Builtin {
  name: string;
  description: string;
  text: string;
  is_program: boolean;
  unchecked: string[];
}

export interface Catalog {
  version: string;
  most_bytes: number;
  backends: Backend[];
  profiles: Builtin[];
}

export type Choice = { name: string } | { text: string } | null;

export interface Question {
  files: File[];
  profile: Choice;
  machine: number | null;
}

export interface Mistake {
  line: number | null;
  message: string;
  help: string | null;
}

export interface Line {
  message: string;
  hint?: string;
}

export interface Checkup {
  system: string | null;
  verdict: Outcome;
  summary: string;
  gpus: { name: string; backends: string[]; usable: boolean; details: string[] }[];
  drivers: { api: string; state: string }[];
  packages: { name: string; version?: string | null }[];
  /** The first `certain` are problems, and the rest are drivers that crashed or hung. */
  causes: Line[];
  certain: number;
  undecided: Line[];
  notes: Line[];
}

export interface Judged {
  name?: string | null;
  verdict: Outcome | "skipped";
  findings: (Line & { outcome: Outcome; severity: "error" | "warning" | "note" })[];
}

export interface Verdict extends Judged {
  verdict: Outcome;
  backends: Record<string, Judged & { platforms: (Judged & { devices: Judged[] })[] }>;
}

export type Brief = [label: string, text: string][];

export interface Result {
  /** Of all the machines. Everything after `shown` is of that one. */
  verdict: Outcome;
  tally: string;
  machines: { name: string; verdict: Outcome }[];
  shown: number;
  checkup: Checkup;
  check: { verdict: Verdict; brief: Brief } | null;
  programs: { name: string; verdict: Outcome; brief: Brief }[];
  has_program_error: boolean;
  markdown: string;
}

export interface Answer {
  profile: { description: string | null; backends: string[]; mistakes: Mistake[] } | null;
  unreadable: string | null;
  result: Result | null;
}

export type ToWorker = { library: WebAssembly.Module; samples: string[] } | Question;
export type FromWorker = { catalog: Catalog } | { answer: Answer } | { fault: string };
