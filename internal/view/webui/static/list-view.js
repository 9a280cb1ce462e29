// The list of skills, with its search box and filters.
import { findSkills } from "./api.js";
import { h } from "./dom.js";
import { activeFilters, isNarrowed, sideFilters, typeFilter } from "./filters.js";
import { clip, count } from "./format.js";
import { accessMark, message, searchBox, showMore, tagLink, theirs, typeMark } from "./parts.js";
import { publisherName, trustMark } from "./publisher.js";
import { href, shown } from "./route.js";
import { welcome } from "./welcome.js";

export async function load(params, signal) {
  const { q, type, tag, publisher } = params;
  try {
    // q goes as typed: a trailing space says that the last word is whole.
    return await findSkills({ q, type, tag, publisher, limit: shown(params) }, signal);
  } catch (error) {
    if (error.status !== 400) throw error;
    return { skills: [], total: 0, fault: error.message };
  }
}

export const title = () => "Skills";

export function render(found, params, network) {
  if (found.total === 0 && !isNarrowed(params)) return welcome(network);
  return h("div", { class: "browse" },
    h("h1", { class: "offscreen", tabindex: -1 }, "Skills"),
    searchBox("Search skills", params.q),
    typeFilter(params, network),
    sideFilters(params, network),
    h("div", { class: "results" },
      h("div", { class: "summary" }, h("p", { role: "status" }, count(found.total, "skill")), activeFilters(params, network)),
      found.total === 0 ? nothing(found) : h("ul", { class: "rows" }, found.skills.map((skill) => row(skill, network))),
      showMore(found.skills.length, found.total)));
}

const nothing = ({ fault }) =>
  message("No skill matches",
    h("p", {}, fault ?? "Try fewer words, or other ones."),
    h("a", { href: href("") }, "Show all skills"));

function row(skill, network) {
  const { id, publisher } = skill;
  return h("li", { class: "row", "data-key": `${publisher.peer_id} ${id}` },
    h("div", { class: "row-head" },
      h("a", { class: "row-link", href: href("skill", { id, publisher: publisher.peer_id }) }, theirs(clip(skill.name.trim() || id, 120))),
      accessMark(skill.access),
      typeMark(skill.capability_type)),
    h("p", { class: "row-text", dir: "auto" }, clip(skill.description, 400)),
    h("div", { class: "row-foot" },
      h("span", { class: "by" }, publisherName(publisher), trustMark(publisher, network),
        skill.host_only && h("span", { class: "badge" }, "host only"),
        skill.mirrored && h("span", { class: "badge" }, "mirrored")),
      h("span", { class: "tags" }, (skill.tags ?? []).slice(0, 3).map(tagLink))));
}
