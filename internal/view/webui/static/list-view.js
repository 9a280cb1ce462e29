// The list of skills, with its search box and filters.
import { findSkills } from "./api.js";
import { h } from "./dom.js";
import { activeFilters, isNarrowed, sideFilters, typeFilter } from "./filters.js";
import { count, sentence } from "./format.js";
import { isCutOff } from "./network.js";
import { pageSize, pager, startOf } from "./pager.js";
import { message, searchBox } from "./parts.js";
import { rowsBeingRead } from "./place.js";
import { href } from "./route.js";
import { rows, skillHref } from "./rows.js";
import { troubleBanner } from "./trouble.js";
import { welcome } from "./welcome.js";

/** @import { View } from "./screen.js" */

/** @type {View["load"]} */
export async function load(params, { signal, before }) {
  const { q, type, tag, publisher, id } = params;
  try {
    // q goes as typed: a trailing space says that the last word is whole.
    const found = await findSkills({ q, type, tag, publisher, id, ...startOf(params), limit: pageSize }, signal);
    const again = before && href("", before.params) === href("", params);
    return again && pushesOff(before, found) ? { ...before, held: true } : { ...found, params };
  } catch (fault) {
    if (!fault.final) throw fault;
    return { skills: [], total: 0, refusal: fault.message, params };
  }
}

// pushesOff reports whether additions have moved a row that is being read to a later page.
function pushesOff(before, found) {
  const listed = new Set(found.skills.map(skillHref));
  return found.next_cursor && found.total >= before.total && rowsBeingRead().some((link) => !listed.has(link));
}

/** @type {View["title"]} */
export const title = () => "Skills";

/** The filters are those of the URL, and the rows may still be those of the one before. @type {View["render"]} */
export function render(found, params, network) {
  const isEmpty = found.total === 0 && !found.refusal && !isNarrowed(found.params);
  if (isEmpty && !isNarrowed(params) && !network.self.light) return welcome(network);
  return h("div", { class: "browse" },
    h("h1", { class: "offscreen", tabindex: -1 }, "Skills"),
    troubleBanner(network, found.complete),
    searchBox("Search skills"),
    typeFilter(params, network),
    sideFilters(params, network),
    h("div", { class: "results" },
      h("div", { class: "summary" }, h("p", { role: "status" }, !found.refusal && count(found.total, "skill")), activeFilters(params, network)),
      found.skills.length === 0 ? nothing(found, network) : rows(found.skills, network, { params }),
      !found.refusal && pager(found, found.params, network)));
}

function nothing({ refusal, total, params }, network) {
  const all = h("a", { href: href("") }, "Show all skills");
  if (refusal) return message("The node cannot answer that", h("p", {}, sentence(refusal)), all);
  if (total > 0) return message("The list ends before this page", all);
  if (isCutOff(network)) return message("This node has nobody to ask");
  if (!isNarrowed(params)) return message("No skills yet");
  return message("No skill matches", params.q?.trim() && h("p", {}, "Try fewer words, or other ones."), all);
}
