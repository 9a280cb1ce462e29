// What keys and buttons do. Views are plain trees with no listeners, so these sit on the document.
import { byId } from "./dom.js";
import { amend } from "./route.js";

const typingPause = 60;

/** @type {(page: {draw: () => void, load: (options?: {afresh: boolean}) => Promise<void>, toggleToken: () => void, restart: () => void}) => void} */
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
    token: toggleToken,
    restart: () => restart(),
    reload: () => load({ afresh: true }),
    file({ dataset }) {
      amend({ file: dataset.key });
      draw();
      load();
    },
  };
  let clicked;
  document.addEventListener("click", (event) => {
    const { target, detail: clicks } = event;
    // The first click of two may have brought something else under the pointer.
    if (clicks > 1 && target !== clicked) return event.preventDefault();
    clicked = target;
    const button = target.closest("[data-action]");
    if (button) buttons[button.dataset.action](button);
  });

  document.addEventListener("keydown", async (event) => {
    if (event.ctrlKey || event.metaKey || event.altKey || event.isComposing) return;
    const search = byId("search");
    if (event.target === search && ["Enter", "ArrowDown"].includes(event.key) && isBusy()) {
      const words = search.value;
      clearTimeout(typing);
      await load(); // the rows on the screen are those of earlier words
      if (isBusy() || search.value !== words || document.activeElement !== search) return;
    }
    const next = destination(event, [search, ...document.querySelectorAll(".row-link")]);
    if (!next) return;
    event.preventDefault();
    next.focus();
  });
}

const isBusy = () => byId("view").ariaBusy === "true";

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
