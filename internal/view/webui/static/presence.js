// Says who is here, who is gone, and since when.
import { getPresence } from "./api.js";
import { h } from "./dom.js";
import { moment } from "./parts.js";

/** @import { Peer } from "./api.js" */

const checkLife = 60_000;
const maxChecks = 50; // a check may dial
const checksAtOnce = 2; // of the six connections that a browser allows

const checks = new Map(); // by peer id: when it was checked, and whether it answered

/**
 * Has the node check those of which it knows nothing: it is not told when a node that it hears only through others dies.
 * It reports whether any was checked.
 * @type {(peers: Peer[], signal: AbortSignal) => Promise<boolean>}
 */
export async function checkPresence(peers, signal) {
  const isDue = ({ peer_id }) => !checks.has(peer_id) || Date.now() - checks.get(peer_id).at > checkLife;
  const due = peers.filter((p) => p.presence === "unknown").slice(0, maxChecks).filter(isDue);
  const queue = due.values();
  await Promise.all(Array.from({ length: checksAtOnce }, async () => {
    for (const { peer_id } of queue) {
      const answer = await getPresence(peer_id, signal).catch(() => null); // then it stays unknown
      if (signal.aborted) return;
      checks.set(peer_id, { at: Date.now(), answered: answer?.presence === "connected" });
    }
  }));
  return due.length > 0 && !signal.aborted;
}

/** @type {(peer: Peer) => boolean} */
export const isGone = ({ presence }) => presence === "stopped" || presence === "unreachable";

const labels = { connected: "Connected", stopped: "Stopped", unreachable: "Not answering", unknown: "Heard through others" };

/** Only a node that publishes is heard through others. @type {(peer: Peer) => string} */
export function presenceLabel({ presence, total, light }) {
  if (presence !== "unknown" || total !== 0) return labels[presence];
  return light ? "Left" : "Not connected";
}

/** @type {(peer: Peer, network: import("./network.js").Network) => Element} */
export function presenceMark(peer, network) {
  const { peer_id, presence } = peer;
  const heard = network.byPeer.has(peer_id) ? network.byPeer.get(peer_id).last_heard : peer.renewed_at;
  const check = presence === "unknown" && checks.get(peer_id);
  let since = presence !== "connected" && heard && [presence === "stopped" ? "" : "last heard ", moment(heard)];
  if (check?.answered) since = ["answered ", moment(check.at)];
  return h("span", { class: `presence ${presence}` },
    h("span", { class: "state" }, peer_id === network.self.peer_id ? "Running" : presenceLabel(peer)),
    since && [" ", h("span", { class: "since" }, since)]);
}
