// Skills as the rows of a list.
import { h } from "./dom.js";
import { clip } from "./format.js";
import { skillBadges, tagLink, theirs, typeMark } from "./parts.js";
import { isGone, presenceMark } from "./presence.js";
import { byline } from "./publisher.js";
import { href } from "./route.js";

/** @import { Skill } from "./api.js" */

/** @type {(skill: Skill) => string} */
export const skillHref = ({ id, publisher }) => href("skill", { id, publisher: publisher.peer_id });

/** @type {(skill: Skill) => string} */
export const skillName = ({ id, name }) => clip(name.trim() || id, 120);

/**
 * A tag on a row adds to the filters in params. Copies of one id also show what is likeliest to differ.
 * @type {(skills: Skill[], network: import("./network.js").Network, options: {params?: object, copies?: boolean}) => Element}
 */
export const rows = (skills, network, options) => h("ul", { class: "rows" }, skills.map((skill) => row(skill, network, options)));

function row(skill, network, { params, copies }) {
  const { id, publisher, score } = skill;
  return h("li", { class: "row", "data-key": `${publisher.peer_id} ${id}` },
    h("div", { class: "row-head" },
      h("a", { class: "row-link", href: skillHref(skill) }, theirs(skillName(skill))),
      h("span", { class: "row-marks" }, skillBadges(skill), typeMark(skill.capability_type))),
    h("p", { class: "row-id" },
      copies ? h("span", {}, "Version ", theirs(skill.version)) : h("code", {}, id),
      score > 0 && h("span", { class: "score", title: "How well it matches, from 0 to 1" }, `match ${score.toFixed(2)}`)),
    h("p", { class: "row-text", dir: "auto" }, clip(skill.description, 400)),
    h("div", { class: "row-foot" },
      h("span", { class: "by" }, byline(publisher, network), (copies || isGone(publisher)) && presenceMark(publisher, network)),
      !copies && h("span", { class: "tags" }, (skill.tags ?? []).slice(0, 3).map((tag) => tagLink(tag, params)))));
}
