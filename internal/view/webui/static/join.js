// The commands that bring another node to this one.
import { shellWord } from "./format.js";
import { code, copyable, hint } from "./parts.js";

const isLoopback = (addr) => /^\/(ip4\/127\.|ip6\/::1\/)/.test(addr);
const isPrivate = (addr) => /^\/ip4\/(10|172\.(1[6-9]|2\d|3[01])|192\.168|169\.254)\./.test(addr);

// reach orders addresses by how widely they tend to work.
const reach = (addr) => 4 * addr.startsWith("/ip6/") + 2 * isPrivate(addr) + !addr.includes("/tcp/");

// The page has no ticket to show: only the founder makes one, and it keeps none.
const invitation = () => [
  hint("This is a team. On its founder’s host, this prints a ticket:"),
  copyable("skillnode invite NAME", "the command that invites"),
  hint("On the new host, once:"),
  copyable("skillnode serve --join TICKET", "the command that joins"),
];

/** @type {(network: import("./network.js").Network) => import("./dom.js").Child} */
export function joinCommands({ self, closed, team }) {
  if (team) return invitation();
  const addrs = self.addrs.toSorted((a, b) => reach(a) - reach(b));
  if (addrs.length === 0) return hint("This node listens for no peers. Start it with ", code("--listen"), " to let others join.");
  const remote = addrs.find((addr) => !isLoopback(addr));
  const join = (addr) => `skillnode serve --peer ${shellWord(addr)}${closed ? " --network-key network.key" : ""}`;
  const beside = '--data "$(mktemp -d)" --http 127.0.0.1:0 --listen /ip4/127.0.0.1/tcp/0';
  return [
    closed && hint("The network is closed: ", code("network.key"), " is a copy of its key."),
    remote && [hint("On another host:"), copyable(join(remote), "the command that joins from another host")],
    !remote && hint("This node listens on loopback only. To let other hosts join, found a team with ", code("skillnode invite NAME"),
      ". Or start it with ", code("--network-key FILE"), ", or with ", code("--open"), " for anyone."),
    hint("On its own host, each run of this adds a node with a temporary folder:"),
    copyable(`${join(addrs.find(isLoopback) ?? remote)} ${beside}`, "the command that joins from this host"),
  ];
}
