// The page's side of the worker. Only the latest question is ever answered.

import { byId } from "./dom";
import type { Answer, Catalog, FromWorker, Question } from "./types";

/** The script of worker.ts, which assemble.cjs fills in. */
declare const WORKER: string;

/** A question that is out of date gets this long to finish. Then its worker is replaced. */
const PATIENCE_MS = 1000;

export interface Listener {
  started(catalog: Catalog): void;
  answered(answer: Answer): void;
  failed(reason: string): void;
}

async function compile(): Promise<WebAssembly.Module> {
  const text = atob(byId("library").textContent ?? "");
  const packed = new Uint8Array(text.length);
  for (let at = 0; at < text.length; at++) packed[at] = text.charCodeAt(at);
  const unpacked = new Blob([packed]).stream().pipeThrough(new DecompressionStream("gzip"));
  return WebAssembly.compile(await new Response(unpacked).arrayBuffer());
}

export class Engine {
  private readonly library = compile();
  private readonly script = URL.createObjectURL(new Blob([WORKER], { type: "text/javascript" }));
  private worker: Worker | null = null;
  private state: "stopped" | "starting" | "idle" | "working" = "stopped";
  private next: Question | null = null;
  private impatience = 0;

  constructor(
    private readonly samples: string[],
    private readonly listener: Listener,
  ) {}

  ask(question: Question): void {
    if (this.state === "working" && !this.next) {
      this.impatience = window.setTimeout(() => {
        this.stop();
        this.advance();
      }, PATIENCE_MS);
    }
    this.next = question;
    this.advance();
  }

  private advance(): void {
    if (!this.next) return;
    if (this.state === "stopped") {
      this.state = "starting";
      this.start().catch((error) => this.hear({ fault: String(error) }));
    } else if (this.state === "idle") {
      this.state = "working";
      this.worker?.postMessage(this.next);
      this.next = null;
    }
  }

  private async start(): Promise<void> {
    const library = await this.library;
    const worker = new Worker(this.script);
    const hear = (message: FromWorker) => this.worker === worker && this.hear(message);
    worker.onmessage = ({ data }) => hear(data);
    worker.onerror = (event) => hear({ fault: event.message || "the browser refused to start a worker" });
    worker.postMessage({ library, samples: this.samples });
    this.worker = worker;
  }

  private stop(): void {
    this.worker?.terminate();
    this.worker = null;
    this.state = "stopped";
  }

  private hear(message: FromWorker): void {
    clearTimeout(this.impatience);
    if ("fault" in message) {
      if (this.state === "starting") this.next = null;
      // After a panic the library's memory cannot be trusted.
      this.stop();
      if (!this.next) this.listener.failed(message.fault);
    } else {
      this.state = "idle";
      if ("catalog" in message) this.listener.started(message.catalog);
      else if (!this.next) this.listener.answered(message.answer);
    }
    this.advance();
  }
}
