// An Agent Skill: the command that installs it, its files, and the text of one of them.
import { getFile } from "./api.js";
import { installSection } from "./commands.js";
import { h } from "./dom.js";
import { bytes, count, sentence, sum } from "./format.js";
import { badge, button, code, hint, section, theirs } from "./parts.js";

/**
 * @import { Skill } from "./api.js"
 * @typedef {{path: string, sha256: string, text?: string, fault?: Error}} OpenFile
 */

const maxShown = 256 * 1024;

const chosen = ({ files }, path) => files.find((f) => f.path === path) ?? files.find((f) => f.path.toLowerCase() === "skill.md");

/** Fetches the file at a path, or else SKILL.md. @type {(skill: Skill, native: object, path: string | undefined, before: OpenFile | undefined, signal: AbortSignal) => Promise<OpenFile>} */
export async function loadFile(skill, native, path, before, signal) {
  const file = chosen(native, path);
  if (file.size > maxShown) return file;
  try {
    const held = before?.sha256 === file.sha256 ? before.text : undefined;
    return { ...file, text: held ?? await getFile(skill, file.path, signal) };
  } catch (fault) {
    return { ...file, fault };
  }
}

/** @type {(skill: Skill, native: object, path: string | undefined, loaded: OpenFile | undefined, isOwn: boolean) => Element[]} */
export function agentSkillSections(skill, native, path, loaded, isOwn) {
  const open = chosen(native, path);
  const withheld = !isOwn && [401, 403].includes(loaded?.fault?.status);
  return [
    withheld ? section("Install", whyWithheld(loaded.fault)) : installSection(skill, native.name),
    section("Files",
      hint(`${count(native.files.length, "file")}, ${bytes(sum(native.files.map((file) => file.size)))} in all.`),
      h("div", { class: "folder" },
        h("div", { class: "files" }, native.files.map((file) =>
          h("button", { type: "button", "data-action": "file", "data-key": file.path, "aria-current": file === open && "true" },
            h("code", {}, theirs(file.path)), file.executable && badge("executable", "caution"), h("span", { class: "muted" }, bytes(file.size))))),
        !withheld && h("div", { class: "file", "data-key": open.path },
          h("h3", {}, theirs(open.path)),
          loaded?.path === open.path ? contents(loaded) : hint("Fetching the file…")))),
  ];
}

const whyWithheld = ({ status }) =>
  hint("This skill is restricted. Its publisher gives the files only to its own token holders, and to the nodes in its ", code("--share-with"), ". ",
    status === 403 ? "This node is not among them." : "Even if this node is among them, reading them here takes a token of this node.");

function contents({ text, fault }) {
  if (fault?.status === 401) return [hint("The files of this skill take a token."), button("token", "Use a token")];
  if (fault) return hint(sentence(fault.message));
  if (text === undefined) return hint("This file is too large to show here. Install the skill to read it.");
  if (text.includes("\0")) return hint("This file is not text.");
  return text ? h("pre", {}, text) : hint("This file is empty.");
}
