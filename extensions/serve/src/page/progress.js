// Says what a run is waiting for, when nothing has come of it for a while.

import { announce, byId } from "./dom.js";
import * as timeline from "./timeline.js";
import { nameOf } from "./words.js";

const PATIENCE_S = 5;
let timer = 0;

/** Notes each of a run's events, also while another conversation is on view. */
export function hear(live, event) {
  live.heardAt = performance.now();
  live.retry = event.name === "foundry.retry" ? { ...event.value, count: (live.retry?.count ?? 0) + 1 } : null;
}

/** What is happening, and the figure that changes from second to second. */
function describe({ began, heardAt = began, retry }) {
  const seconds = (performance.now() - heardAt) / 1000;
  if (retry) {
    const left = Math.ceil(retry.waitMs / 1000 - seconds);
    const what = `The model call for ${nameOf(retry.agent)} failed, and is being retried.`;
    return [what, `Attempt ${retry.count + 1}${left > 0 ? ` starts in ${left} s` : " is under way"}.`];
  }
  if (seconds < PATIENCE_S) return [""];
  const { name, tool, isAgent } = timeline.busyWith();
  const since = `Nothing has come for ${Math.floor(seconds)} s.`;
  if (!name) return ["The server is slow to answer.", since];
  return [tool || !isAgent ? `${nameOf(tool ?? name)} is still running.` : `The model is slow to answer for ${nameOf(name)}.`, since];
}

/** Follows this run, or none. */
export function watch(live) {
  let said = "";
  const show = () => {
    const [what, figure] = live ? describe(live) : [""];
    byId("progress").textContent = what && `${what} ${figure}`;
    if (what && what !== said) announce(what);
    said = what;
  };
  clearInterval(timer);
  if (live) timer = setInterval(show, 250);
  show();
}
