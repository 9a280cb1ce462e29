// Numbers, times and names, as people read them.

export const types = [
  { type: "api", label: "API" },
  { type: "plugin", label: "Plugin" },
  { type: "knowledge", label: "Knowledge" },
  { type: "task", label: "Task" },
];

export const typeLabel = (type) => types.find((t) => t.type === type)?.label ?? type;

const numbers = new Intl.NumberFormat("en");
export const number = (n) => numbers.format(n);

export const count = (n, noun) => `${number(n)} ${noun}${n === 1 ? "" : "s"}`;

export const sum = (values) => values.reduce((a, b) => a + b, 0);

// Peer ids all begin alike, so the end tells them apart.
export const shortPeer = (id) => `…${id.slice(-6)}`;

export function clip(text, length) {
  const characters = [...text.slice(0, 2 * length + 2)];
  return characters.length > length ? `${characters.slice(0, length - 1).join("")}…` : text;
}

const relative = new Intl.RelativeTimeFormat("en");

export function fromNow(time) {
  const seconds = (Date.parse(time) - Date.now()) / 1000;
  for (const [unit, size] of [["day", 86400], ["hour", 3600], ["minute", 60]]) {
    if (Math.abs(seconds) >= size) return relative.format(Math.round(seconds / size), unit);
  }
  return seconds > 5 ? "in under a minute" : "just now";
}
