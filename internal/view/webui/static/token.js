// The dialog that takes a token, and keeps it only once the bridge has accepted it.
import { request, token } from "./api.js";
import { byId } from "./dom.js";

const dialog = byId("token-dialog");
const input = byId("token-input");
const complaint = byId("token-error");

export function askForToken(reason = "") {
  if (dialog.open) return;
  complaint.textContent = reason;
  dialog.showModal();
}

export function onToken(accepted) {
  byId("token-cancel").addEventListener("click", () => dialog.close());
  dialog.addEventListener("close", () => (input.value = ""));
  byId("token-form").addEventListener("submit", async (event) => {
    event.preventDefault();
    const secret = input.value.trim();
    complaint.textContent = await faultOf(secret);
    if (complaint.textContent) return input.select();
    token.set(secret);
    dialog.close();
    accepted();
  });
}

async function faultOf(secret) {
  if (!/^[!-~]+$/.test(secret)) return "A token has no spaces or accented letters. Check what you pasted.";
  try {
    await request("status", undefined, secret);
    return "";
  } catch (error) {
    return error.status === 401 ? "This node does not accept that token." : "The node did not answer. Try again.";
  }
}
