// One skill's page.
import { findSkills, getDescriptor } from "./api.js";
import { descriptorSections } from "./descriptor.js";
import { h } from "./dom.js";
import { clip, fromNow } from "./format.js";
import { accessMark, externalLink, facts, message, section, tagLink, theirs, typeMark } from "./parts.js";
import { publisherName, trustMark } from "./publisher.js";
import { href } from "./route.js";

// load shows the entry first, since a descriptor may have to come from a slow peer.
export async function load({ id, publisher }, signal, showEarly) {
  if (!id) return {};
  const { skills: [skill], total } = await findSkills({ id, publisher }, signal);
  if (total > 1) return { publishers: total }; // never guess whose is meant
  if (!skill || skill.link) return { skill };
  showEarly({ skill });
  try {
    return { skill, descriptor: await getDescriptor(skill, signal) };
  } catch (fault) {
    return { skill, fault };
  }
}

export const title = ({ skill }) => clip(skill?.name ?? "Skill", 60);

export function render({ skill, descriptor, fault, publishers }, params, network) {
  if (publishers) {
    return message(`${publishers} publishers have this id`, h("a", { href: href("", { q: params.id }) }, "Choose among them"));
  }
  if (!skill) {
    return message("This skill is not listed",
      h("p", {}, "It was withdrawn, its listing ran out, or it takes a token to see. If it comes back, it appears here."),
      h("a", { href: href("") }, "Show all skills"));
  }
  return h("article", { class: "skill" },
    h("header", {},
      h("p", { class: "kicker" }, typeMark(skill.capability_type), h("span", {}, "Version ", theirs(skill.version)), accessMark(skill.access)),
      h("h1", { tabindex: -1 }, theirs(clip(skill.name.trim() || skill.id, 120))),
      h("p", { class: "id" }, h("code", {}, skill.id)),
      h("p", { class: "lead prose", dir: "auto" }, skill.description),
      h("div", { class: "tags" }, (skill.tags ?? []).map(tagLink))),
    h("div", { class: "skill-body" }, descriptor ? descriptorSections(descriptor) : withoutDescriptor(skill, fault)),
    h("aside", {}, publisherCard(skill, network), descriptorCard(skill, descriptor)));
}

function withoutDescriptor(skill, fault) {
  if (skill.link) {
    return message("The descriptor is on another site",
      h("p", {}, "The network carries only this entry. Its inputs and authentication are at the descriptor URL, which this page does not fetch."));
  }
  if (fault?.status === 401) {
    return message("The descriptor takes a token",
      h("p", {}, "This skill is restricted."), h("button", { type: "button", class: "primary", "data-action": "token" }, "Use a token"));
  }
  if (fault) return message("The descriptor is out of reach", h("p", {}, fault.message), h("p", {}, "This page keeps trying."));
  return h("p", { class: "pending muted" }, "Fetching the descriptor…");
}

function publisherCard({ publisher, mirrored }, network) {
  const own = publisher.peer_id === network.self.peer_id;
  let standing = "Nothing ties this publisher to a domain. Anyone can take any name, and any id.";
  if (own) standing = "The node that serves this page publishes it.";
  if (publisher.verified_origin) standing = "That origin lists this publisher’s key. The name is the publisher’s own word.";
  return section("Publisher",
    h("p", { class: "by" }, publisherName(publisher), trustMark(publisher, network)),
    h("p", { class: "note" }, standing, mirrored && " It copied this entry from another provider."),
    facts(
      ["Peer id", h("code", {}, publisher.peer_id)],
      ["Listing", [h("p", {}, `Renewed ${fromNow(publisher.renewed_at)}`), h("p", {}, `Runs out ${fromNow(publisher.expires_at)}`)]]),
    h("a", { class: "all", href: href("", { publisher: publisher.peer_id }) }, "All its skills"));
}

function descriptorCard(skill, descriptor) {
  const provider = descriptor?.provider;
  return section("Descriptor",
    facts(
      ["URL", externalLink(skill.descriptor_url)],
      ["Documentation", descriptor?.documentation_url && externalLink(descriptor.documentation_url)],
      ["Provider, as claimed", provider && [
        h("p", {}, h("bdi", { class: "claim" }, provider.name)),
        provider.url && h("p", {}, externalLink(provider.url)),
        provider.contact && h("p", {}, theirs(provider.contact)),
      ]],
      ["Edition", skill.edition],
      ["Proof", skill.signed && ["Present, but not checked here. Check it with ", h("code", {}, "skillnode verify"), "."]]));
}
