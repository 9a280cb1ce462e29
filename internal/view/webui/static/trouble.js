// What is wrong with the node: for its owner what `skillnode status` says, and for others the advice to run that.
import { h } from "./dom.js";
import { clip, count } from "./format.js";
import { isCutOff } from "./network.js";
import { badge, button, code, hint, section, theirs } from "./parts.js";
import { href } from "./route.js";

/**
 * @import { Child } from "./dom.js"
 * @import { Network } from "./network.js"
 */

/** @type {(network: Network) => boolean} */
export const isOwner = ({ self }) => Boolean(self.problems);

/** @type {(command?: string) => Child} */
export const askTheOwner = (command = "status") => ["Run ", code(`skillnode ${command}`), " on its host, or use the owner’s token here"];

// The reasons why a node is incomplete are mostly among its problems too.
const problemsOf = ({ problems = [], incomplete = [] }) =>
  [...new Map([...problems, ...incomplete].map((p) => [`${p.subject} ${p.message}`, p])).values()];

const describe = ({ subject, name, message }) =>
  [subject && [code(subject), name && !subject.endsWith(name) && [" (", h("bdi", { class: "claim" }, name), ")"], ": "], theirs(message)];

/** One line, above a list that may be the worse for it. @type {(network: Network, listIsComplete?: boolean) => Child} */
export function troubleBanner(network, listIsComplete = true) {
  if (isCutOff(network)) {
    return h("p", { class: "banner" },
      "This node is cut off: it reaches no peer, so skills may be missing. ", h("a", { href: href("status") }, "See why"), button("reload", "Ask again"));
  }
  const problems = isOwner(network) ? problemsOf(network.self) : [];
  if (problems.length > 0) {
    const [first] = problems;
    return h("p", { class: "banner" },
      h("a", { href: href("status") }, count(problems.length, "problem")), " · ", describe({ ...first, message: clip(first.message, 240) }));
  }
  return !(network.self.complete && listIsComplete) && h("p", { class: "banner" },
    "This node has not heard from the whole network, so skills may be missing. ", !isOwner(network) && [askTheOwner(), ", to see why."],
    network.self.light && button("reload", "Ask again"));
}

/** @type {(network: Network) => Child} */
export function troubleSections({ self }) {
  const { sources = [], notes = [] } = self;
  const problems = problemsOf(self);
  const list = (className, items) => h("ul", { class: `reports ${className}` }, items);
  return [
    problems.length > 0 && section("Problems", list("problems", problems.map((p) => h("li", {}, describe(p))))),
    sources.length > 0 && section("Sources", list("sources", sources.map(source))),
    notes.length > 0 && section("Notes", list("notes", notes.map((note) => h("li", {}, theirs(note.message))))),
  ];
}

function source({ name, skills, pending, error, notes = [] }) {
  const state = error ? badge("failing", "bad") : pending && badge("waiting for its answer", "caution");
  return h("li", { "data-key": name },
    h("p", { class: "source" }, code(name), state, h("span", { class: "muted" }, count(skills, "skill"))),
    notes.map((note) => hint(theirs(note))));
}
