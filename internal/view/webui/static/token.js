// The dialog that takes a token, and keeps it only once the bridge has accepted it.
import { getStatus, token } from "./api.js";
import { byId } from "./dom.js";

const dialog = byId("token-dialog");
const input = byId("token-input");
const verdict = byId("token-verdict");

/** @type {() => void} */
export function askForToken() {
  if (dialog.open) return;
  verdict.textContent = "";
  dialog.showModal();
}

/** @type {(accepted: () => void) => void} */
export function onToken(accepted) {
  let checking = new AbortController();
  byId("token-cancel").addEventListener("click", () => dialog.close());
  dialog.addEventListener("close", () => {
    checking.abort();
    input.value = "";
  });
  byId("token-form").addEventListener("submit", async (event) => {
    event.preventDefault();
    checking.abort();
    checking = new AbortController();
    const { signal } = checking;
    const secret = input.value.trim();
    say("Checking…", "muted");
    const complaint = await complaintAbout(secret, signal);
    if (signal.aborted || !dialog.open) return; // the close event comes a moment after the closing
    if (complaint) {
      say(complaint, "error");
      return input.select();
    }
    token.set(secret);
    dialog.close();
    byId("view").focus({ preventScroll: true }); // or a second Enter would press the button that forgets it
    accepted();
  });
}

function say(text, className) {
  verdict.textContent = text;
  verdict.className = className;
}

async function complaintAbout(secret, signal) {
  if (!/^[!-~]+$/.test(secret)) return "A token has no spaces or accented letters. Check what you pasted.";
  try {
    await getStatus(signal, secret);
    return "";
  } catch (fault) {
    return fault.status === 401 ? "This node does not accept that token." : "The node did not answer. Try again.";
  }
}
