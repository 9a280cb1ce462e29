// Reads the bridge's summary of the network into the shape that the views use.
import { getNetwork } from "./api.js";
import { sum } from "./format.js";

export async function loadNetwork(signal) {
  const summary = await getNetwork(signal);
  const publishers = summary.publishers.map((p) => ({ ...p, total: sum(Object.values(p.skills)) }));
  publishers.sort((a, b) => b.total - a.total);
  return {
    self: summary.status,
    closed: summary.network_key,
    connected: new Set(summary.peers),
    publishers, // the nearest and largest, if there are many
    publisherCount: summary.publishers_total,
    byPeer: new Map(publishers.map((p) => [p.peer_id, p])),
    byType: summary.types,
    tags: summary.tags,
  };
}
