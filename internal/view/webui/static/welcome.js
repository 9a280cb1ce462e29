// What a newcomer sees while the network has no skills.
import { h } from "./dom.js";
import { joinCommands } from "./join.js";
import { copyable } from "./parts.js";

const step = (title, ...children) => h("li", {}, h("h2", {}, title), children);
const hint = (...text) => h("p", { class: "muted" }, text);

export const welcome = (network) =>
  h("div", { class: "welcome" },
    h("h1", { tabindex: -1 }, "No skills yet"),
    h("p", { class: "lead" }, "Your node is running. Whatever it or its peers publish appears here at once."),
    h("ol", { class: "steps" },
      step("Publish a skill",
        hint("On this node’s host, write a starter descriptor, edit it and publish it. Add ", h("code", {}, "--data"), " if the node was started with it."),
        copyable("skillnode init skills\nskillnode publish skills/*.json", "the commands that publish a skill")),
      step("Or bring what you already have",
        hint("Turn an MCP server’s tools, or an A2A agent’s card, into descriptors."),
        copyable("skillnode import URL --out skills\nskillnode publish skills/*.json", "the commands that import skills")),
      step("Add a second node", joinCommands(network),
        hint("To join a network that exists, restart this node with ", h("code", {}, "--peer"), " and a member’s address."))));
