// The commands that a skill's page offers to copy.
import { bridgeURL, token } from "./api.js";
import { shellWord } from "./format.js";
import { code, copyable, hint, section } from "./parts.js";
import { listOf, objectOf, textOf } from "./untyped.js";

/** @import { Skill } from "./api.js" */

// An id that starts like a flag goes after the flags.
function command(name, flags, id, ...rest) {
  const operands = [id, ...rest].map(shellWord);
  const words = id.startsWith("-") ? [...flags, "--", ...operands] : [...operands, ...flags];
  return ["skillnode", name, ...words].join(" ");
}

const from = ({ publisher }) => `--publisher ${shellWord(publisher.member ?? publisher.peer_id)}`;

/** It names this bridge, so that it works wherever the page is read. @type {(skill: Skill, folder: string) => Element} */
export const installSection = (skill, folder) =>
  section("Install",
    copyable(command("install", [from(skill), `--bridge ${shellWord(bridgeURL())}`], skill.id), "the install command"),
    hint("It writes these files to ", code(`.agents/skills/${folder}`), " and runs nothing. An agent will follow what they say, so read them first."),
    token.get() && hint("To give it the token that you use here, set ", code("SKILLNODE_TOKEN"), "."));

const blanks = new Map([["number", 0], ["integer", 0], ["boolean", false], ["array", []], ["object", {}]]);

/** @type {(skill: Skill, descriptor: object) => Element} */
export function callSection(skill, { inputs }) {
  const required = listOf(inputs).map(objectOf).filter((input) => input.required);
  const blank = Object.fromEntries(required.map(({ name, type }) => [textOf(name), blanks.get(type) ?? ""]));
  return section("Call it",
    copyable(command("call", [from(skill)], skill.id, JSON.stringify(blank)), "the call command"),
    hint(required.length > 0 && "Fill in the inputs. ", "Run it on this node’s host, with the node’s ", code("--data"), " if it has one. ",
      "The skill runs on its publisher’s host. An agent calls it through ", code("skillnode mcp"), "."));
}
