// One skill's page.
import { agentSkillSections, loadFile } from "./agent-skill.js";
import { findSkills, getDocument } from "./api.js";
import { callSection } from "./commands.js";
import { descriptorSections } from "./descriptor.js";
import { h } from "./dom.js";
import { clip, count, number, sentence } from "./format.js";
import { howToCall } from "./native.js";
import { isCutOff } from "./network.js";
import { button, code, copyable, externalLink, facts, foldedJSON, message, moment, section, skillBadges, tagLink, theirs, typeMark } from "./parts.js";
import { isGone, presenceMark } from "./presence.js";
import { byline } from "./publisher.js";
import { href } from "./route.js";
import { rows, skillName } from "./rows.js";
import { troubleBanner } from "./trouble.js";

/** @import { View } from "./screen.js" */

const maxCopies = 10;

/** @type {View["subject"]} */
export const subject = ({ id, publisher }) => `${publisher} ${id}`;

/** It shows each part as it comes, since a descriptor or a file may have to come from a slow peer. @type {View["load"]} */
export async function load({ id, publisher, file: path }, { signal, before, show }) {
  const entry = await loadEntry(id, publisher, signal);
  const { skill } = entry;
  if (!skill || skill.link) return entry;
  if (!before?.skill) show(entry);

  let descriptor, native;
  try {
    [descriptor, native] = await Promise.all([getDocument(skill, "descriptor", signal), skill.native && getDocument(skill, "native", signal)]);
  } catch (fault) {
    if (before?.descriptor && !fault.final && fault.status !== 401) throw fault; // what is being read stays
    return { ...entry, fault };
  }
  const described = { ...entry, descriptor, native };
  if (native?.protocol !== "agent-skills") return described;
  if (!before?.descriptor) show(described);
  return { ...described, file: await loadFile(skill, native, path, before?.file, signal) };
}

async function loadEntry(id, publisher, signal) {
  if (!id) return { copies: [] };
  try {
    const [all, named] = await Promise.all([findSkills({ id, limit: maxCopies }, signal), publisher && findSkills({ id, publisher }, signal)]);
    const meant = named || all;
    const skill = meant.total === 1 ? meant.skills[0] : undefined; // never guess whose is meant
    const copies = all.skills.filter((copy) => copy.publisher.peer_id !== skill?.publisher.peer_id);
    return { skill, copies, total: all.total, complete: meant.complete };
  } catch (fault) {
    if (!fault.final) throw fault;
    return { copies: [], refusal: fault.message };
  }
}

/** @type {View["title"]} */
export const title = ({ skill }) => clip(skill?.name ?? "Skill", 60);

/** @type {View["peersShown"]} */
export const peersShown = ({ skill, copies }) => [skill, ...copies].filter(Boolean).map((copy) => copy.publisher);

/** @type {View["render"]} */
export function render(data, params, network) {
  const { skill, descriptor, native, copies, total } = data;
  if (!skill) return copies.length > 0 ? choice(data, params, network) : [isCutOff(network) && troubleBanner(network), absent(data)];
  return h("article", { class: "skill" },
    h("header", {},
      h("p", { class: "kicker" }, typeMark(skill.capability_type), h("span", {}, "Version ", theirs(skill.version)), h("span", { class: "marks" }, skillBadges(skill))),
      h("h1", { tabindex: -1 }, theirs(skillName(skill))),
      copyable(skill.id, "the id", "inline"),
      h("p", { class: "by muted" }, byline(skill.publisher, network)),
      h("p", { class: "lead prose", dir: "auto" }, skill.description),
      h("div", { class: "tags" }, (skill.tags ?? []).map((tag) => tagLink(tag))),
      cautions(data, network)),
    h("div", { class: "skill-body" },
      descriptor ? usage(data, params, network) : withoutDescriptor(data),
      copies.length > 0 && section(`${count(total - 1, "other publisher")} with this id`, copyRows(data, skill.id, network)),
      descriptor && section("As published", foldedJSON("Descriptor", descriptor), foldedJSON("Native description", native))),
    h("aside", {}, publisherCard(skill, network), descriptorCard(skill, descriptor)));
}

const absent = ({ refusal, complete }) =>
  message(refusal ? "This link does not name a skill" : "This skill is not listed",
    h("p", {}, refusal ? sentence(refusal) : "It was withdrawn, its listing ran out, or it takes a token to see."),
    complete === false && h("p", {}, "This node has not heard from the whole network, so it may yet appear."),
    h("a", { href: href("") }, "Show all skills"));

const choice = (data, { id, publisher }, network) =>
  h("div", { class: "choose stack" },
    h("header", {},
      h("h1", { tabindex: -1 }, publisher ? "That publisher does not list this id" : `${number(data.total)} publishers have this id`),
      copyable(id, "the id", "inline"),
      h("p", { class: "lead" }, "Anyone can publish any id, so choose by the publisher.")),
    copyRows(data, id, network));

const copyRows = ({ copies, total }, id, network) => [
  rows(copies, network, { copies: true }),
  total > maxCopies && h("a", { class: "all", href: href("", { id }) }, `All ${number(total)} copies`),
];

function cautions({ skill: { id, host_only, callable, publisher }, total }, network) {
  const caution = (...text) => h("p", { class: "banner" }, text);
  return [
    isCutOff(network)
      ? troubleBanner(network)
      : isGone(publisher) && caution("Its publisher is gone. ", presenceMark(publisher, network)),
    host_only && !callable && caution(publisher.out_of_reach
      ? "It can be called only on its publisher’s host, which is not this node’s."
      : "It can be called only on this node’s host."),
    total > 1 && h("p", { class: "banner plain" }, h("a", { href: href("skill", { id }) }, `${number(total)} publishers have this id.`), " Each copy may differ."),
  ];
}

function usage({ skill, descriptor, native, file }, params, { self }) {
  if (native?.protocol === "agent-skills") return agentSkillSections(skill, native, params.file, file, skill.publisher.peer_id === self.peer_id);
  return [skill.callable && callSection(skill, descriptor), native && howToCall(skill, native), descriptorSections(descriptor, native)];
}

function withoutDescriptor({ skill, fault }) {
  if (skill.link) {
    return message("The descriptor is on another site",
      h("p", {}, "The network carries only this entry. Its inputs and authentication are at the descriptor URL, which this page does not fetch."));
  }
  if (fault?.status === 401) {
    return message("The descriptor takes a token", h("p", {}, "This skill is restricted."), button("token", "Use a token", "primary"));
  }
  if (fault) return message("The descriptor is out of reach", h("p", {}, sentence(fault.message)));
  return h("p", { class: "pending muted" }, "Fetching the descriptor…");
}

function publisherCard({ publisher, mirrored }, network) {
  const own = publisher.peer_id === network.self.peer_id;
  let standing = "Nothing ties this publisher to a domain. Anyone can take any name, and any id.";
  if (publisher.member) standing = "It is a member of this team, and the team’s founder gave it this name.";
  if (own) standing = "The node that serves this page publishes it.";
  if (publisher.verified_origin) standing = "That origin lists this publisher’s key. The name is the publisher’s own word.";
  return section("Publisher",
    h("p", { class: "by" }, byline(publisher, network)),
    h("p", { class: "note" }, standing, mirrored && " It copied this entry from another provider."),
    facts(
      ["Presence", presenceMark(publisher, network)],
      ["Peer id", copyable(publisher.peer_id, "the peer id", "inline")],
      ["Listing", [h("p", {}, "Renewed ", moment(publisher.renewed_at)), h("p", {}, "Runs out ", moment(publisher.expires_at))]]),
    h("a", { class: "all", href: href("", { publisher: publisher.peer_id }) }, "All its skills"));
}

function descriptorCard(skill, descriptor) {
  const provider = descriptor?.provider;
  return section("Descriptor",
    facts(
      ["URL", copyable(externalLink(skill.descriptor_url), "the descriptor’s URL", "inline")],
      ["Documentation", descriptor?.documentation_url && externalLink(descriptor.documentation_url)],
      ["Provider, as claimed", provider && [
        h("p", {}, h("bdi", { class: "claim" }, provider.name)),
        provider.url && h("p", {}, externalLink(provider.url)),
        provider.contact && h("p", {}, theirs(provider.contact)),
      ]],
      ["Edition", skill.edition],
      ["Proof", skill.signed && ["Present, but not checked here. Check it with ", code("skillnode verify"), "."]]));
}
