// Asks the bridge. Every URL is relative, because the bridge may be mounted under a path.

/**
 * The bridge's answers, which its openapi.json describes.
 * @typedef {{peer_id: string, name: string, presence: string, verified_origin?: string} & Record<string, any>} Peer
 * @typedef {{id: string, name: string, publisher: Peer} & Record<string, any>} Skill
 * @typedef {{skills: Skill[], total: number, complete: boolean, next_cursor?: string}} Found
 */

// Each is a little longer than the bridge itself waits for room, or for peers.
const patience = { answer: 12_000, peers: 20_000, file: 60_000 };

// Bridges under different paths share an origin's storage, but must not share a token.
const tokenKey = `skillnode token ${location.pathname}`;

export const token = {
  get: () => sessionStorage.getItem(tokenKey),
  set: (secret) => sessionStorage.setItem(tokenKey, secret),
  forget: () => sessionStorage.removeItem(tokenKey),
};

/** A request that failed. Its status is 0 if no answer came. */
export class Fault extends Error {
  constructor(status, message) {
    super(message);
    this.status = status;
    /** Asking again, with any token, would get the same answer. */
    this.final = status === 501 || (status >= 400 && status < 500 && ![401, 408, 429].includes(status));
  }
}

/**
 * Yields an answer's bytes as it arrives, and throws a Fault after a silence of that many milliseconds.
 * It follows no redirect, so the token goes to this bridge alone.
 * @type {(path: string, signal: AbortSignal, silence: number, secret?: string) => AsyncGenerator<Uint8Array>}
 */
export async function* receive(path, signal, silence, secret = token.get()) {
  const silent = new AbortController();
  async function inTime(step) {
    const timer = setTimeout(() => silent.abort(), silence);
    try {
      return await step;
    } catch {
      throw new Fault(0, "The node does not answer.");
    } finally {
      clearTimeout(timer);
    }
  }
  const response = await inTime(fetch(path, {
    signal: AbortSignal.any([signal, silent.signal]), redirect: "error", cache: "no-cache",
    headers: secret ? { Authorization: `Bearer ${secret}` } : {},
  }));
  if (!response.ok) {
    const body = await inTime(response.json()).catch(() => null); // a proxy's error is not JSON
    throw new Fault(response.status, body?.error?.message ?? `The answer was ${response.status} ${response.statusText}.`);
  }
  const reader = response.body.getReader();
  for (;;) {
    const { value, done } = await inTime(reader.read());
    if (done) return;
    yield value;
  }
}

const encodingsByMark = new Map([["255,254", "utf-16le"], ["254,255", "utf-16be"]]);

async function getText(...request) {
  const bytes = new Uint8Array(await new Blob(await Array.fromAsync(receive(...request))).arrayBuffer());
  return new TextDecoder(encodingsByMark.get(String(bytes.slice(0, 2)))).decode(bytes);
}

const getJSON = async (path, signal, secret) => JSON.parse(await getText(path, signal, patience.answer, secret));

/** @type {(signal: AbortSignal, secret?: string) => Promise<object>} */
export const getStatus = (signal, secret) => getJSON("status", signal, secret);

/** @type {(signal: AbortSignal) => Promise<object>} */
export const getNetwork = (signal) => getJSON("network", signal);

/** @type {(signal: AbortSignal) => Promise<object[]>} */
export const getMembers = async (signal) => (await getJSON("members", signal)).members;

/** @type {(signal: AbortSignal) => Promise<object[]>} */
export const getApprovals = async (signal) => (await getJSON("approvals", signal)).waiting;

/** The newest events, oldest first. @type {(count: number, signal: AbortSignal) => Promise<object[]>} */
export const getLog = async (count, signal) =>
  (await getText(`log?last=${count}`, signal, patience.file)).split("\n").filter(Boolean).map((line) => JSON.parse(line));

/** The bridge's own URL, as a command takes it. @type {() => string} */
export const bridgeURL = () => new URL(".", location.href).href.replace(/\/$/, "");

/** @type {(peerID: string, signal: AbortSignal) => Promise<{presence: string}>} */
export const getPresence = (peerID, signal) => getJSON(`peers/${encodeURIComponent(peerID)}/presence`, signal);

/** @type {(filters: Record<string, string | number | undefined>, signal: AbortSignal) => Promise<Found>} */
export async function findSkills(filters, signal) {
  const query = new URLSearchParams(Object.entries(filters).filter(([, value]) => value));
  return JSON.parse(await getText(`skills?${query}&expand=publisher,details`, signal, patience.peers));
}

/** @type {(skill: Skill) => string} */
export const skillPath = ({ id, publisher }) => `peers/${encodeURIComponent(publisher.peer_id)}/skills/${encodeURIComponent(id)}`;

// A number that JavaScript would round or respell becomes an object that JSON.stringify writes as it was published.
const keepDigits = (_key, value, { source }) => (typeof value === "number" && String(value) !== source ? JSON.rawJSON(source) : value);

/** @type {(skill: Skill, name: "descriptor" | "native", signal: AbortSignal) => Promise<object>} */
export const getDocument = async (skill, name, signal) =>
  JSON.parse(await getText(`${skillPath(skill)}/${name}.json`, signal, patience.peers), keepDigits);

/** @type {(skill: Skill, path: string, signal: AbortSignal) => Promise<string>} */
export const getFile = (skill, path, signal) =>
  getText(`${skillPath(skill)}/files/${path.split("/").map(encodeURIComponent).join("/")}`, signal, patience.file);
