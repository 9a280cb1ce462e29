// What keys and buttons do. Views are plain trees with no listeners, so these sit on the document.
import { byId } from "./dom.js";
import { rememberWayBack } from "./pager.js";
import { amend } from "./route.js";

const typingPause = 60;

/** @type {(page: {draw: () => void, load: (options?: {afresh: boolean}) => void, toggleToken: () => void, restart: () => void}) => void} */
export function listen({ draw, load, toggleToken, restart }) {
  let typing;
  document.addEventListener("input", ({ target }) => {
    if (target.id !== "search") return;
    amend({ q: target.value, cursor: "", page: "" });
    draw(); // so that every link has the words, long before the answer does
    clearTimeout(typing);
    typing = setTimeout(load, typingPause);
  });

  const buttons = {
    copy,
    next: rememberWayBack,
    token: toggleToken,
    restart: () => restart(),
    reload: () => load({ afresh: true }),
    file({ dataset }) {
      amend({ file: dataset.key });
      draw();
      load();
    },
  };
  document.addEventListener("click", ({ target }) => {
    const button = target.closest("[data-action]");
    if (button) buttons[button.dataset.action](button);
  });

  document.addEventListener("keydown", (event) => {
    if (event.ctrlKey || event.metaKey || event.altKey || event.isComposing) return;
    const next = destination(event, [byId("search"), ...document.querySelectorAll(".row-link")]);
    if (!next) return;
    event.preventDefault();
    next.focus();
  });
}

// destination is where a key sends focus: / to the search box, and arrows from there through the rows.
function destination({ key, target }, stops) {
  if (key === "/") return !target.matches("input") && stops[0];
  const at = stops.indexOf(target);
  if (at < 0) return null;
  if (key === "ArrowDown" || (key === "Enter" && at === 0)) return stops[at + 1];
  return key === "ArrowUp" && stops[at - 1];
}

async function copy(button) {
  const code = button.parentElement.querySelector("code");
  try {
    await navigator.clipboard.writeText(code.textContent);
    button.textContent = "Copied";
  } catch {
    // Browsers keep the clipboard from a plain-http page on another host.
    getSelection().selectAllChildren(code);
    button.textContent = document.execCommand("copy") ? "Copied" : "Selected";
  }
  setTimeout(() => (button.textContent = "Copy"), 1500);
}
