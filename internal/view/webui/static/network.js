// Reads what the node says of itself and of the network into the shape that the views use.
import { getNetwork, getStatus } from "./api.js";
import { count, sum } from "./format.js";

/**
 * @typedef {import("./api.js").Peer & {skills: Record<string, number>, total: number}} Member
 *
 * @typedef {object} Network
 * @property {object} self the node's status, which has `problems` only for its owner
 * @property {string} [refusal] why the node has no summary of the network
 * @property {boolean} [closed] joining needs a key
 * @property {boolean} team it is a team's
 * @property {Member[]} nodes the largest first; if there are many, only the nearest and largest
 * @property {Map<string, Member>} byPeer
 * @property {number} nodeCount
 * @property {Record<string, number>} [byType]
 * @property {{tag: string}[]} tags
 */

/** @type {(signal: AbortSignal, before?: Network) => Promise<Network>} */
export async function loadNetwork(signal, before) {
  const self = await getStatus(signal);
  if (self.light && before?.refusal) return { ...before, self };
  const summary = await getNetwork(signal).catch((fault) => {
    if (!fault.final) throw fault;
    return { refusal: fault.message, nodes: [], publishers: [], tags: [] };
  });
  const team = self.readers?.peers === "members";
  const origins = new Map(summary.publishers.map((p) => [p.peer_id, p.verified_origin]));
  const nodes = summary.nodes.map((n) =>
    ({ ...n, member: team && n.name, verified_origin: origins.get(n.peer_id), total: sum(Object.values(n.skills)) }));
  nodes.sort((a, b) => b.total - a.total || a.name.localeCompare(b.name) || a.peer_id.localeCompare(b.peer_id));
  return {
    self,
    refusal: summary.refusal,
    closed: summary.network_key,
    team,
    nodes,
    byPeer: new Map(nodes.map((n) => [n.peer_id, n])),
    nodeCount: summary.nodes_total ?? 0,
    byType: summary.types,
    tags: summary.tags,
  };
}

/** A node with no peer cannot tell who else is running. @type {(network: Network) => boolean} */
export const isCutOff = ({ self }) => self.peers === 0 && !self.complete;

/** To whom the node is connected, in words. @type {(network: Network) => string} */
export function connections({ self, nodes }) {
  const light = nodes.filter((n) => n.light && n.presence === "connected" && n.peer_id !== self.peer_id).length;
  const parts = [self.peers > 0 && count(self.peers, "peer"), light > 0 && count(light, "light node")];
  return parts.filter(Boolean).join(" and ") || "no peer";
}
