// What keys and buttons do. Views are plain trees with no listeners, so these sit on the document.
import { byId } from "./dom.js";
import { amend, currentRoute, pageSize, shown } from "./route.js";

const typingPause = 60;

export function listen({ onAmend, onTokenButton }) {
  const rowLinks = () => [...document.querySelectorAll(".row-link")];

  let typing;
  document.addEventListener("input", ({ target }) => {
    if (target.id !== "search") return;
    amend({ q: target.value, show: "" });
    clearTimeout(typing);
    typing = setTimeout(() => onAmend(), typingPause);
  });

  const buttons = {
    copy,
    token: onTokenButton,
    async more() {
      const before = rowLinks().length;
      amend({ show: shown(currentRoute().params) + pageSize });
      await onAmend();
      rowLinks()[before]?.focus({ preventScroll: true });
    },
  };
  document.addEventListener("click", ({ target }) => {
    const button = target.closest("[data-action]");
    if (button) buttons[button.dataset.action](button);
  });

  document.addEventListener("keydown", (event) => {
    if (event.ctrlKey || event.metaKey || event.altKey || event.isComposing) return;
    const next = destination(event, [byId("search"), ...rowLinks()]);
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
