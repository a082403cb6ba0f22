// Starts the page, and ties its buttons and its address to the conversation on view.

import * as account from "./account.js";
import * as api from "./api.js";
import * as approvals from "./approvals.js";
import * as attachments from "./attachments.js";
import * as composer from "./composer.js";
import * as conversation from "./conversation.js";
import * as conversations from "./conversations.js";
import { byId } from "./dom.js";
import * as panels from "./panels.js";
import * as topology from "./topology.js";
import { setLabels } from "./words.js";

let settings = null;

/** A 412 says that another user has signed in, and the settings say who. */
const signInAgain = (error) => (error.status === 412 ? start() : account.block(error));

/** Takes a token out of the address, and gives the thread there. */
function readAddress() {
  const given = new URLSearchParams(location.hash.slice(1));
  const id = given.get("thread") || api.newId();
  if (given.has("token")) api.setToken(given.get("token"));
  history.replaceState(null, "", conversations.addressOf(id));
  return { id, hasToken: given.has("token") };
}

function setUp() {
  setLabels(settings.labels);
  document.title = byId("title").textContent = settings.title;
  byId("greeting").textContent = settings.greeting ?? "Send a message to begin.";
  attachments.allow(settings, composer.update, signInAgain);
  panels.allow(settings, conversation.id, signInAgain);
  conversation.setUp(settings.title, signInAgain);
  topology.draw(settings.shape);
}

async function start() {
  readAddress();
  const given = await api.settings().catch(account.block);
  if (!given || !account.admit(given, conversation.stopAll)) return;
  if (!settings) {
    settings = given;
    setUp();
  }
  conversation.open(readAddress().id);
}

/** Whether the user agrees to leave files behind that are still on their way. */
const mayLeave = () => !attachments.isUploading() || confirm("A file is still uploading. Leave it out?");

function openNew() {
  if (!conversation.isBlank()) history.pushState(null, "", conversations.addressOf(api.newId()));
  conversation.open(readAddress().id);
  byId("draft").focus();
}

account.listen(start);
conversations.listen(conversation.stateOf, signInAgain);
composer.listen(() => conversation.mayRun() && approvals.mayDeny(), conversation.say);
byId("continue").onclick = conversation.goOn;
byId("stop").onclick = conversation.stop;
byId("new").onclick = () => mayLeave() && openNew();
byId("threads").addEventListener("click", (event) => mayLeave() || event.preventDefault());
byId("delete").onclick = async () => {
  if (!confirm(`Delete this conversation for good? ${settings.deleteNotice}`)) return;
  if (!(await conversation.remove())) return;
  history.replaceState(null, "", conversations.addressOf(api.newId()));
  conversation.open(readAddress().id);
  byId("draft").focus();
};
byId("sign-out").onclick = () => {
  if (conversation.isAnyRunning() && !confirm("Signing out stops what is still running. Sign out?")) return;
  conversation.stopAll();
  account.signOut();
};
byId("toggle").onclick = (event) =>
  event.target.setAttribute("aria-pressed", document.body.classList.toggle("workflow"));
addEventListener("hashchange", () => {
  const { id, hasToken } = readAddress();
  panels.close();
  if (hasToken || !settings) start();
  else conversation.open(id);
});
// Another tab may have moved the conversation on, or changed the user.
document.addEventListener("visibilitychange", () => document.hidden || conversation.refresh());
addEventListener("beforeunload", (event) => conversation.isAnyRunning() && event.preventDefault());
start();
