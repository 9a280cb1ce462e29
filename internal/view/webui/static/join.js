// The commands that bring another node to this one.
import { h } from "./dom.js";
import { copyable } from "./parts.js";

const isLoopback = (addr) => /^\/(ip4\/127\.|ip6\/::1\/)/.test(addr);
const isPrivate = (addr) => /^\/ip4\/(10|172\.(1[6-9]|2\d|3[01])|192\.168|169\.254)\./.test(addr);

// reach orders addresses by how widely they tend to work.
const reach = (addr) => 4 * addr.startsWith("/ip6/") + 2 * isPrivate(addr) + !addr.includes("/tcp/");

const shellWord = (text) => (/^[\w./:-]+$/.test(text) ? text : `'${text.replaceAll("'", `'\\''`)}'`);

export function joinCommands({ self, closed }) {
  const addrs = self.addrs.toSorted((a, b) => reach(a) - reach(b));
  if (addrs.length === 0) {
    return h("p", { class: "muted" }, "This node listens for no peers. Start it with ", h("code", {}, "--listen"), " to let others join.");
  }
  const remote = addrs.find((addr) => !isLoopback(addr));
  const join = `skillnode serve --peer ${shellWord(remote ?? addrs[0])}${closed ? " --network-key network.key" : ""}`;
  const beside = "--data second-node --http 127.0.0.1:0 --listen /ip4/127.0.0.1/tcp/0";
  return [
    h("p", { class: "muted" },
      remote ? "Run this on another host." : "This node listens on loopback only, so run this on its own host.",
      closed && " The network is closed: network.key is a copy of its key."),
    copyable(remote ? join : `${join} ${beside}`, "the join command"),
  ];
}
