// Shows who published something. A name is anyone's to choose, so it is always grey, and always
// stands beside a mark that only the node's own checks decide.
import { h } from "./dom.js";
import { clip, shortPeer } from "./format.js";

export const publisherName = (publisher) =>
  h("bdi", { class: "claim" }, clip(publisher.name, 80) || shortPeer(publisher.peer_id));

export const verifiedHost = (publisher) => publisher.verified_origin?.replace(/^https:\/\//, "");

export function trustMark(publisher, network) {
  if (publisher.verified_origin) {
    // Never clipped: the end of a host name says whose it is.
    return h("span", { class: "trust verified", title: "Verified origin" },
      h("span", { class: "offscreen" }, "verified origin "), verifiedHost(publisher));
  }
  if (publisher.peer_id === network.self.peer_id) return h("span", { class: "trust own" }, "this node");
  return h("span", { class: "trust unverified" }, "unverified");
}
