// The members of a team, and their groups.
import { h } from "./dom.js";
import { badge, moment, theirs } from "./parts.js";

const states = { invited: "Invited", active: "Joined", expired: "Expired", removed: "Removed" };

/** @type {(members: object[]) => Element} */
export const memberTable = (members) =>
  h("table", { class: "members" },
    h("thead", {}, h("tr", {}, h("th", {}, "Member"), h("th", {}, "Groups"), h("th", { class: "whereabouts" }, "State"))),
    h("tbody", {}, members.map(row)));

const row = ({ name, founder, reusable, groups, state, expires_at }) =>
  h("tr", { "data-key": name },
    h("td", {}, h("p", { class: "row-marks" }, theirs(name), founder && badge("founder"), reusable && badge("reusable ticket"))),
    h("td", {}, h("p", { class: "row-marks" }, groups.map((group) => badge(group)))),
    h("td", { class: "whereabouts" },
      states[state], expires_at && ["invited", "active"].includes(state) && h("span", { class: "since" }, " runs out ", moment(expires_at))));
