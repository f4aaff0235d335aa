// Starts the worker that runs the library, and passes questions to it. Only the latest question is ever answered.

import { byId } from "./dom";
import type { Answer, Catalog, FromWorker, Question } from "./types";

/** The script of worker.ts, which assemble.cjs fills in. */
declare const WORKER: string;

/** A question that is out of date gets this long to finish. Then its worker is replaced. */
const OUTDATED_LIMIT_MS = 1000;

/** What the engine tells the page. */
export interface Listener {
  started(catalog: Catalog): void;
  answered(answer: Answer): void;
  failed(reason: string): void;
}

/** Compiles the library, which the page holds as gzip in base64. */
async function compile(): Promise<WebAssembly.Module> {
  const text = atob(byId("library").textContent ?? "");
  const packed = new Uint8Array(text.length);
  for (let at = 0; at < text.length; at++) packed[at] = text.charCodeAt(at);
  const unpacked = new Blob([packed]).stream().pipeThrough(new DecompressionStream("gzip"));
  return WebAssembly.compile(await new Response(unpacked).arrayBuffer());
}

/** The page's handle on the worker. */
export class Engine {
  private readonly library = compile();
  private readonly script = URL.createObjectURL(new Blob([WORKER], { type: "text/javascript" }));
  private worker: Worker | null = null;
  private state: "stopped" | "starting" | "idle" | "working" = "stopped";
  /** The question that waits for the worker to be free. */
  private next: Question | null = null;
  private replaceTimer = 0;

  constructor(
    private readonly samples: string[],
    private readonly listener: Listener,
  ) {}

  ask(question: Question): void {
    if (this.state === "working" && !this.next) {
      this.replaceTimer = window.setTimeout(() => {
        this.stop();
        this.advance();
      }, OUTDATED_LIMIT_MS);
    }
    this.next = question;
    this.advance();
  }

  /** Starts the worker if there is none, or sends it the waiting question if it is idle. */
  private advance(): void {
    if (!this.next) return;
    if (this.state === "stopped") {
      this.state = "starting";
      this.start().catch((error) => this.receive({ fault: String(error) }));
    } else if (this.state === "idle") {
      this.state = "working";
      this.worker?.postMessage(this.next);
      this.next = null;
    }
  }

  private async start(): Promise<void> {
    const library = await this.library;
    const worker = new Worker(this.script);
    const receive = (message: FromWorker) => this.worker === worker && this.receive(message);
    worker.onmessage = ({ data }) => receive(data);
    worker.onerror = (event) => receive({ fault: event.message || "the browser refused to start a worker" });
    worker.postMessage({ library, samples: this.samples });
    this.worker = worker;
  }

  private stop(): void {
    this.worker?.terminate();
    this.worker = null;
    this.state = "stopped";
  }

  private receive(message: FromWorker): void {
    clearTimeout(this.replaceTimer);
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
