// Follows the bridge's event stream, with fetch because EventSource cannot send a token.
import { request } from "./api.js";

const maxBackoff = 15_000;

// follow calls onChange whenever the skills may have changed, and onLive as the stream comes and
// goes. It reconnects until the signal aborts.
export async function follow(signal, { onChange, onLive }) {
  for (let backoff = 500; !signal.aborted; backoff = Math.min(2 * backoff, maxBackoff)) {
    try {
      const response = await request("events", signal);
      backoff = 500;
      onLive(true);
      onChange(); // for whatever happened while nobody listened
      await readEvents(response.body, onChange);
    } catch {
      // The refresh below meets the same fault, and reports it.
    }
    if (signal.aborted) return;
    onLive(false);
    onChange();
    await new Promise((resolve) => setTimeout(resolve, backoff));
  }
}

// Added, changed, removed and missed all mean "ask again", so an event's data is never parsed.
async function readEvents(body, onEvent) {
  const reader = body.pipeThrough(new TextDecoderStream()).getReader();
  let unfinished = "";
  for (;;) {
    const { value, done } = await reader.read();
    if (done) return;
    const lines = (unfinished + value).split("\n");
    unfinished = lines.pop();
    if (lines.some((line) => line.startsWith("event:"))) onEvent();
  }
}

// coalesce returns a function that asks for a run of task. Runs never overlap, rest for a while
// between them, and one always begins after the last request.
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
