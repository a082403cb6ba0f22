// Who is signed in. Nothing of one user's stays on the screen or in the tab for the next.

import * as api from "./api.js";
import * as attachments from "./attachments.js";
import * as composer from "./composer.js";
import { byId } from "./dom.js";
import * as saved from "./saved.js";

let shown = null;

const forgetAllBut = (kept) => saved.names().forEach((name) => name !== kept && saved.remove(name));

/** Only a new document is sure to hold nothing. This one is hidden, since Back can show it again. */
function leave(go) {
  addEventListener("pageshow", () => location.reload());
  saved.close();
  [document.title, document.body.hidden] = [shown.title, true];
  go();
}

/** Shows the way in, in place of the page. It is no dialog, which Escape would close. */
export function block({ message, asksForToken }) {
  for (const dialog of document.querySelectorAll("dialog")) dialog.close();
  byId("gate-title").textContent = asksForToken ? "Sign in" : "This page is not available";
  byId("gate-text").textContent = message;
  byId("token").parentNode.hidden = byId("token").disabled = !asksForToken;
  byId("enter").textContent = asksForToken ? "Sign in" : "Try again";
  document.body.classList.remove("starting");
  document.body.classList.add("blocked");
  byId(asksForToken ? "token" : "enter").focus();
}

/** Takes the server's word on who the user is. Returns false if the page is starting over for another. */
export function admit(settings, stopRuns) {
  const { user, signOutUrl } = settings;
  if (saved.get("user") !== user?.id) forgetAllBut("token");
  if (user) saved.set("user", user.id);
  if (shown && shown.user?.id !== user?.id) {
    stopRuns();
    leave(() => location.reload());
    return false;
  }
  shown = settings;
  document.body.classList.remove("starting", "blocked");
  byId("account").hidden = !user;
  byId("user").textContent = byId("user").title = user?.name ?? "";
  byId("sign-out").hidden = !signOutUrl && !saved.get("token");
  return true;
}

export async function signOut() {
  const { signOutUrl } = shown;
  document.body.hidden = true;
  const patience = new Promise((resolve) => setTimeout(resolve, 3000));
  await Promise.race([attachments.discard(composer.allFiles()), patience]);
  forgetAllBut();
  leave(() => location.replace(signOutUrl ?? location.pathname + location.search));
}

export function listen(start) {
  byId("gate").addEventListener("submit", (event) => {
    event.preventDefault();
    if (!byId("token").disabled) api.setToken(byId("token").value.trim());
    byId("token").value = "";
    start();
  });
}
