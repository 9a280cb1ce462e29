// Follows the bridge's event stream, with fetch because EventSource can neither send a token nor see a heartbeat.
import { receive } from "./api.js";

const maxBackoff = 15_000;
const maxSilence = 20_000; // the bridge sends a heartbeat every 15 s

/**
 * Reports whether the stream is live, and whenever the skills may have changed. It reconnects
 * until the signal aborts, or until the node refuses for good, when it returns the reason.
 * @type {(signal: AbortSignal, on: {onChange: () => void, onLive: (live: boolean) => void}) => Promise<string | undefined>}
 */
export async function follow(signal, { onChange, onLive }) {
  for (let backoff = 500; !signal.aborted; backoff = Math.min(2 * backoff, maxBackoff)) {
    let unfinished = "";
    try {
      for await (const bytes of receive("events", signal, maxSilence)) {
        backoff = 500;
        const lines = (unfinished + new TextDecoder().decode(bytes)).split("\n");
        unfinished = lines.pop();
        onLive(true);
        // Every event has an id, and so has the start of a stream. All of them mean "ask again".
        if (lines.some((line) => line.startsWith("id:"))) onChange();
      }
    } catch (fault) {
      if (fault.final) return fault.message;
    }
    if (signal.aborted) return;
    onLive(false);
    onChange(); // which meets the same fault, and reports it
    await new Promise((resolve) => setTimeout(resolve, backoff));
  }
}

/**
 * Returns a function that asks for a run of task. Runs never overlap, rest for a while
 * between them, and one always begins after the last request.
 * @type {(task: () => Promise<void>, rest: number) => () => Promise<void>}
 */
export function coalesce(task, rest) {
  let wanted = false;
  let running = false;
  return async () => {
    wanted = true;
    if (running) return;
    running = true;
    try {
      while (wanted) {
        wanted = false;
        await task();
        await new Promise((resolve) => setTimeout(resolve, rest));
      }
    } finally {
      running = false;
    }
  };
}
