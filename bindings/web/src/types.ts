// The types that pass between the page and the library. src/web/ writes and reads the JSON.

export type Outcome = "pass" | "fail" | "unknown";

/** A compute API, with the command of the tool that reports on it. */
export interface Backend {
  key: string;
  title: string;
  command: string;
  windows_command: string | null;
  vendor: string | null;
}

/** A built-in profile. `unchecked` lists what its program needs and it cannot check. */
export interface Builtin {
  name: string;
  description: string;
  text: string;
  is_program: boolean;
  unchecked: string[];
}

/** What the library tells the page once, as it starts. */
export interface Catalog {
  version: string;
  most_bytes: number;
  backends: Backend[];
  profiles: Builtin[];
}

/** The chosen profile: a built-in's name, a profile's text, or none. */
export type Choice = { name: string } | { text: string } | null;

/** What to judge. `machine` is the index of the machine to show in full. */
export interface Question {
  files: File[];
  profile: Choice;
  machine: number | null;
}

/** A mistake in the profile's text. */
export interface Mistake {
  line: number | null;
  message: string;
  help: string | null;
}

/** One of doctor's problems or notes. */
export interface Line {
  message: string;
  hint?: string;
}

/** What `gpugate doctor` says of a machine. */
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

/** A host, backend, platform or device with its findings. */
export interface Judged {
  name?: string | null;
  verdict: Outcome | "skipped";
  findings: (Line & { outcome: Outcome; severity: "error" | "warning" | "note" })[];
}

export interface Verdict extends Judged {
  verdict: Outcome;
  backends: Record<string, Judged & { platforms: (Judged & { devices: Judged[] })[] }>;
}

/** The lines of the brief report. */
export type Brief = [label: string, text: string][];

export interface Result {
  /** The verdict on all the machines. The fields after `shown` describe the machine with that index. */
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

/** The reply to a question. `unreadable` says why the report gave no result. */
export interface Answer {
  profile: { description: string | null; backends: string[]; mistakes: Mistake[] } | null;
  unreadable: string | null;
  /** The sentence that lists what gpugate can read, if the report holds none of it. */
  readable_formats: string | null;
  result: Result | null;
}

export type ToWorker = { library: WebAssembly.Module; samples: string[] } | Question;
export type FromWorker = { catalog: Catalog } | { answer: Answer } | { fault: string };
