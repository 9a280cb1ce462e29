// Reads the bridge's summary of the network into the shape that the views use.
import { getNetwork } from "./api.js";
import { sum, types } from "./format.js";
import { skillCount } from "./publisher.js";

export async function loadNetwork(signal) {
  const { status, peers, publishers, tags } = await getNetwork(signal);
  const ranked = publishers.map((p) => ({ ...p, total: skillCount(p) }));
  ranked.sort((a, b) => b.total - a.total);
  return {
    self: status,
    connected: new Set(peers),
    publishers: ranked,
    byPeer: new Map(ranked.map((p) => [p.peer_id, p])),
    byType: Object.fromEntries(types.map(({ type }) => [type, sum(ranked.map((p) => p.skills[type] ?? 0))])),
    tags,
  };
}
