// What a newcomer sees while the network has no skills.
import { h } from "./dom.js";
import { joinCommands } from "./join.js";
import { code, copyable, hint } from "./parts.js";
import { askTheOwner, isOwner, troubleSections } from "./trouble.js";

const step = (title, ...children) => h("li", {}, h("h2", {}, title), children);

/** @type {(network: import("./network.js").Network) => Element} */
export function welcome(network) {
  const { complete, problems = [] } = network.self;
  const troubled = !complete || problems.length > 0;
  return h("div", { class: "welcome stack" },
    h("header", {},
      h("h1", { tabindex: -1 }, troubled ? "No skills, and something is wrong" : "No skills yet"),
      h("p", { class: "lead" }, complete
        ? "This node is running. Whatever it or its peers publish appears here at once."
        : "This node is running, but has not heard from the whole network."),
      !isOwner(network) && h("p", { class: troubled ? "banner" : "muted" },
        !troubled && "Did you expect some? ", askTheOwner(), ", to see what it could not publish or reach.")),
    isOwner(network) && troubleSections(network),
    h("ol", { class: "steps" },
      step("Follow what you already have",
        hint("Stop this node, and start it again with a source. If you gave it ", code("--data DIR"), " or other flags, add them to each ",
          code("skillnode serve"), " line of the first two steps."),
        copyable("mkdir -p agent-skills\nskillnode serve --follow agent-skills", "the commands that follow a folder"),
        hint("It publishes each ", code("SKILL.md"), " that you put in that folder. ", code("--follow"), " also takes an MCP client’s configuration, such as ",
          code(".vscode/mcp.json"), ", or the URL of an MCP server or an A2A agent.")),
      step("Or describe a skill yourself",
        copyable("skillnode init skills", "the command that writes a starter descriptor"),
        hint("Edit ", code("skills/hello.json"), ". Then stop this node, and publish the folder:"),
        copyable("skillnode serve --skills skills", "the command that publishes a folder")),
      step("Add another node", joinCommands(network),
        !network.team && hint("To join a network that exists, start this node again with ", code("--join"), " and a ticket, or with ",
          code("--peer"), " and a member’s address."))));
}
