// Numbers, times and names, as people read them.

export const types = [
  { type: "api", label: "API" },
  { type: "plugin", label: "Plugin" },
  { type: "knowledge", label: "Knowledge" },
  { type: "task", label: "Task" },
];

/** @type {(type: string) => string} */
export const typeLabel = (type) => types.find((t) => t.type === type)?.label ?? type;

const numbers = new Intl.NumberFormat("en");

/** It also takes a number whose digits were kept; see api.js. @type {(n: number | {rawJSON: string}) => string} */
export const number = (n) => numbers.format(n.rawJSON ?? n);

/** @type {(n: number, noun: string) => string} */
export const count = (n, noun) => `${number(n)} ${noun}${n === 1 ? "" : "s"}`;

/** @type {(n: number) => string} */
export const bytes = (n) => (n < 1024 ? count(n, "byte") : `${number(Math.round(n / 1024))} KiB`);

/** @type {(values: number[]) => number} */
export const sum = (values) => values.reduce((a, b) => a + b, 0);

/** Peer ids all begin alike, so the end tells them apart. @type {(id: string) => string} */
export const shortPeer = (id) => `…${id.slice(-6)}`;

/** @type {(text: string, length: number) => string} */
export function clip(text, length) {
  const characters = [...text.slice(0, 2 * length + 2)];
  return characters.length > length ? `${characters.slice(0, length - 1).join("")}…` : text;
}

/** Makes a sentence of one of the node's messages. @type {(text: string) => string} */
export const sentence = (text) => text.replace(/^[a-z]+ /, (word) => word[0].toUpperCase() + word.slice(1)).replace(/\.?$/, ".");

const relative = new Intl.RelativeTimeFormat("en");

/** @type {(time: Date) => string} */
export function fromNow(time) {
  const seconds = (time - Date.now()) / 1000;
  for (const [unit, size] of [["day", 86400], ["hour", 3600], ["minute", 60]]) {
    if (Math.abs(seconds) >= size) return relative.format(Math.round(seconds / size), unit);
  }
  return seconds > 5 ? "in under a minute" : "just now";
}

/** Quotes text for a shell. A backslash stays outside the quotes, where fish and sh agree on it. @type {(text: string) => string} */
export const shellWord = (text) => (/^[\w./:-]+$/.test(text) ? text : `'${text.replace(/['\\]/g, "'\\$&'")}'`);
