// The address decides what the page shows: #origin=…&channel=…, with `thread`, `q`, `view`, `at` or `day`.
// This file holds the state, follows the address, and draws the page.

const log = JSON.parse(document.querySelector("#log").textContent);
const source = log ? new FileSource(log) : new LiveSource();
const clock = new Clock(log ? "UTC" : undefined), palette = new Palette();

/** All that the page shows follows from this. */
const state = {
  /** The visit to the current address, and the one whose `view` is on the screen. They differ while it loads. */
  visit: null, shown: null, view: null,
  channels: [], titles: new Map(), canWrite: false, isConnected: null, needsToken: false, tokenProblem: null,
  /** The side lists, as {channel, threads, open}. */
  side: null,
  /** The message whose parent is being chosen and the address to go back to; the correction being sent; the notice. */
  fixing: null, fixingFrom: null, saving: null, notice: null,
  /** Where "← Channel" and "← Results" lead. */
  lastChannel: null, lastSearch: null,
  /** How far the server's changes have been followed. */
  cursor: null,
  isScrolledUp: false,
};

/** Back, Forward and a reload return to their entry's place. With `returns`, a new entry gets its address's last one. */
function navigate(returns = false) {
  if (state.shown?.view) for (const name of [state.shown.entry, state.shown.address]) rememberPlace(name, currentPlace());
  if (!history.state?.id) history.replaceState({id: `${Date.now()} ${Visit.count}`}, "");
  const {id, place} = history.state;
  state.visit?.controller.abort();
  state.visit = new Visit(id, places.get(returns ? location.hash : id) ?? place);
  state.visit.run();
}

function goTo(address, returns = false) {
  savePlaceInHistory();
  history[address === location.hash ? "replaceState" : "pushState"](null, "", address);
  navigate(returns);
}

/** A place that is kept in the history outlives a reload. */
function savePlaceInHistory() {
  if (state.shown?.view && state.shown === state.visit) history.replaceState({id: state.shown.entry, place: currentPlace()}, "");
}

function mainScroller() {
  return document.querySelector("#scroller");
}

function currentPlace() {
  const scroller = mainScroller(), focus = scroller.querySelector("[data-key]:focus-within")?.dataset.key;
  return {...placeIn(scroller), ...state.view.extent(), focus};
}

/** Brings the page into line with the state, and keeps what the reader is looking at where it is. */
function draw() {
  if (draw.isRunning) return;  // Removing an element that has the focus fires events.
  draw.isRunning = true;
  try {
    const before = [...document.querySelectorAll(".scroller")].map((scroller) => [scroller, placeIn(scroller)]);
    const keepFocus = focusKeeper(), {view} = state, last = view?.messages?.at(-1)?.number ?? state.side?.threads[0]?.number ?? 1;
    document.body.style.setProperty("--digits", String(last).length);
    patch(document.querySelector("#page"), [layout()]);
    for (const [scroller, place] of before) if (scroller.isConnected) returnTo(scroller, place);
    keepFocus();
    document.title = view ? `${view.title} · Unbraid` : "Unbraid";
  } finally {
    draw.isRunning = false;
  }
}

addEventListener("popstate", () => navigate());
addEventListener("resize", draw);
addEventListener("beforeunload", savePlaceInHistory);
document.addEventListener("visibilitychange", () => state.visit.wake());
document.addEventListener("keydown", onKey);
document.addEventListener("focusin", onFocus);
document.addEventListener("click", onLinkClick);
navigate();
draw();
