// Draws this node, the nodes around it, and what each publishes.
import { narrowScreen, svg } from "./dom.js";
import { clip, count, shortPeer, types } from "./format.js";
import { isGone, presenceLabel } from "./presence.js";
import { verifiedHost } from "./publisher.js";
import { href } from "./route.js";

// A picture of a thousand nodes says nothing, so each frame has only so many seats.
// Its edges leave room for the labels of a seat straight above the centre, or beside it.
const frames = {
  wide: { width: 960, height: 520, rx: 390, ry: 180, seats: 12, letters: 20 },
  narrow: { width: 390, height: 470, rx: 115, ry: 160, seats: 4, letters: 17 },
};

/** Returns the drawing, and how many nodes it had no room for. @type {(network: import("./network.js").Network) => {drawing: Element, omitted: number}} */
export function picture({ self, nodes, byPeer, nodeCount }) {
  const frame = narrowScreen.matches ? frames.narrow : frames.wide;
  const seated = seat(nodes.filter((n) => n.peer_id !== self.peer_id), frame);
  const largest = Math.max(1, nodes[0].total);
  const centre = { ...byPeer.get(self.peer_id), x: 0, y: 0, own: true };
  const drawing = svg("svg", {
    class: "picture", role: "group", "aria-label": "This node and the nodes around it",
    viewBox: `${-frame.width / 2} ${-frame.height / 2} ${frame.width} ${frame.height}`,
  },
    seated.filter(isInTouch).map(({ presence, x, y }) => svg("line", { class: presence, x2: x, y2: y })),
    [centre, ...seated].map((node) => mark(node, 13 + 13 * Math.sqrt(node.total / largest), frame.letters)));
  return { drawing, omitted: nodeCount - seated.length - 1 };
}

const isInTouch = ({ presence, total }) => presence === "connected" || (presence === "unknown" && total > 0);

// seat gives half the seats to connected peers, and the rest to the largest publishers. They sit
// in the order of their ids, so that nobody moves when a count changes.
function seat(others, { seats, rx, ry }) {
  const peers = others.filter((p) => p.presence === "connected").slice(0, seats / 2);
  const chosen = [...new Set([...peers, ...others])].slice(0, seats);
  chosen.sort((a, b) => (a.peer_id < b.peer_id ? -1 : 1));
  return chosen.map((node, i) => {
    // No seat is straight below the centre, where its line would cross the centre's label.
    const angle = Math.PI / 2 + (2 * Math.PI * (i + 0.5)) / Math.max(2, chosen.length);
    return { ...node, x: Math.round(rx * Math.cos(angle)), y: Math.round(ry * Math.sin(angle)) };
  });
}

function mark(node, radius, letters) {
  const top = node.y < -20 ? -radius - 30 : radius + 24; // on the side away from the node's line
  return svg("a", { class: isGone(node) ? "node gone" : "node", "data-key": node.peer_id, href: href("", { publisher: node.peer_id }) },
    svg("title", {}, node.peer_id),
    svg("g", { transform: `translate(${node.x} ${node.y})` },
      svg("circle", { class: "halo", r: radius + 8 }),
      node.own && svg("circle", { class: "core", r: radius / 3 }),
      node.total > 0 ? ring(node, radius) : svg("circle", { class: "hollow", r: radius }),
      label(node, top, letters),
      svg("text", { class: "caption", y: top + 16 }, caption(node))));
}

// A verified node goes by its origin, since the mark would seem to vouch for a name.
// One too long to fit goes by its id: part of a host name could pass for another host.
function label(node, y, letters) {
  const host = verifiedHost(node);
  if (!host) return svg("text", { class: "claim", y }, clip(node.name, letters));
  return svg("text", { class: "origin", y }, host.length > letters ? shortPeer(node.peer_id) : host);
}

function caption(node) {
  const { total, own, member, verified_origin } = node;
  const skills = total > 0 ? count(total, "skill") : "no skills";
  if (own) return `${skills} · this node`;
  if (isGone(node)) return `${skills} · ${presenceLabel(node).toLowerCase()}`;
  if (member) return `${skills} · member`;
  return total > 0 ? `${skills} · ${verified_origin ? "verified" : "unverified"}` : skills;
}

// ring has an arc for each type, as long as its share of the node's skills.
function ring({ skills, total }, radius) {
  let start = 0;
  return types.filter(({ type }) => skills[type]).map(({ type }) => {
    const share = (100 * skills[type]) / total;
    const length = share === 100 ? share : Math.max(share - 2, 0.5);
    start += share;
    return svg("circle", {
      class: `arc ${type}`, r: radius, pathLength: 100, transform: "rotate(-90)",
      "stroke-dasharray": `${length} ${100 - length}`, "stroke-dashoffset": share - start,
    });
  });
}
