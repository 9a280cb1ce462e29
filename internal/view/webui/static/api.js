// Asks the bridge. Every URL is relative, because the bridge may be mounted under a path.

// Bridges under different paths share an origin's storage, but must not share a token.
const tokenKey = `skillnode token ${location.pathname}`;

export const token = {
  get: () => sessionStorage.getItem(tokenKey),
  set: (secret) => sessionStorage.setItem(tokenKey, secret),
  forget: () => sessionStorage.removeItem(tokenKey),
};

// Refusal is an answer other than success.
class Refusal extends Error {
  constructor(status, message) {
    super(message);
    this.status = status;
  }
}

// request follows no redirect, so the token goes to this bridge alone.
export async function request(path, signal, secret = token.get()) {
  const headers = secret ? { Authorization: `Bearer ${secret}` } : {};
  const response = await fetch(path, { signal, headers, redirect: "error", cache: "no-cache" });
  if (response.ok) return response;
  const body = await response.json().catch(() => null); // a proxy's error is not JSON
  throw new Refusal(response.status, body?.error?.message ?? `The node answered ${response.status}.`);
}

const getJSON = async (path, signal) => (await request(path, signal)).json();

export const getNetwork = (signal) => getJSON("network", signal);

export function findSkills(filters, signal) {
  const query = new URLSearchParams(Object.entries(filters).filter(([, value]) => value));
  return getJSON(`skills?${query}&expand=publisher,details`, signal);
}

export const getDescriptor = (skill, signal) =>
  getJSON(`peers/${encodeURIComponent(skill.publisher.peer_id)}/skills/${encodeURIComponent(skill.id)}/descriptor.json`, signal);
