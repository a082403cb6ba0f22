// The list of conversations, which is fetched when it is opened or searched.

import * as api from "./api.js";
import { byId, element } from "./dom.js";

const PAGE = 50;
const TYPING_MS = 150;
const dates = new Intl.DateTimeFormat([], { dateStyle: "medium", timeStyle: "short" });

let [limit, asking, timer] = [PAGE, null, 0];

export const addressOf = (id) => `#${new URLSearchParams({ thread: id })}`;

/** `stateOf` says "current" or "running" of a thread's id, where that holds. */
export function listen(stateOf, onNeedsToken) {
  const row = ({ id, title, updatedAt }) => {
    const when = stateOf(id) === "running" ? "Running…" : dates.format(updatedAt);
    const parts = [element("span", { dir: "auto" }, title || "Untitled"), element("small", {}, when)];
    return element("li", {}, element("a", { href: addressOf(id), "aria-current": stateOf(id) === "current" }, ...parts));
  };
  async function list() {
    asking?.abort();
    const [{ signal }, search] = [(asking = new AbortController()), byId("search").value];
    try {
      const { threads, more } = await api.threads({ limit, search }, signal);
      byId("threads").replaceChildren(...threads.map(row));
      byId("more").hidden = !more;
      byId("found").textContent = threads.length ? "" : search.trim() ? "No title has those words." : "There are none yet.";
    } catch (error) {
      if (error.needsToken) onNeedsToken(error);
      else if (!signal.aborted) byId("found").textContent = error.message;
    }
  }
  byId("browse").onclick = () => {
    [limit, byId("search").value, byId("found").textContent] = [PAGE, "", "Loading…"];
    byId("threads").replaceChildren();
    byId("more").hidden = true;
    byId("list").showModal();
    list();
  };
  byId("search").oninput = () => {
    limit = PAGE;
    clearTimeout(timer);
    timer = setTimeout(list, TYPING_MS);
  };
  byId("more").onclick = async () => {
    const known = limit;
    limit *= 2;
    await list();
    byId("threads").querySelectorAll("a")[known]?.focus();
  };
  byId("list").onclick = ({ target }) => target.closest("a, #close-list") && byId("list").close();
}
