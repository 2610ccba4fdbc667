// The address decides what the page shows: #origin=…&channel=…, with `thread`, `q`, `view`, `at` or `day`.
//
// The page asks the server for changes twice a second, and holds no connection open, since a browser allows only six
// for all its tabs. A visit makes its requests one after another, so an old answer never replaces a newer one.

const POLL_INTERVAL = 500, HIDDEN_POLL_INTERVAL = 3000;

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
  /** The message whose parent is being chosen, the correction that is being sent, and the notice. */
  fixing: null, saving: null, notice: null,
  /** Where "← Channel" and "← Results" lead. */
  lastChannel: null, lastSearch: null,
  isScrolledUp: false,
};

/** Loads the view of one address, and keeps it current until the reader leaves. */
class Visit {
  static count = 0;
  id = Visit.count++;
  address = location.hash;
  route = Object.fromEntries(new URLSearchParams(location.hash.slice(1)));
  controller = new AbortController();
  api = source.until(this.controller.signal);
  mustLoad = true;
  /** Whether messages have come since the lists were fetched, and the time before which they are not fetched again. */
  isStale = false;
  nextRefresh = 0;
  wake = () => {};

  constructor(place) {
    this.place = place;
  }

  async run() {
    const {signal} = this.controller;
    while (!signal.aborted) {
      const woken = new Promise((resolve) => (this.wake = resolve));
      try {
        await this.step();
        if (!signal.aborted) state.isConnected = true;
      } catch (error) {
        if (!signal.aborted) this.fail(error);
      }
      draw();
      const pause = document.hidden || state.isConnected === false ? HIDDEN_POLL_INTERVAL : POLL_INTERVAL;
      await Promise.race([woken, new Promise((resolve) => setTimeout(resolve, pause))]);
    }
  }

  async step() {
    const {messages, reload, cursor} = await this.api.changes(this.view?.channel, this.cursor);
    this.cursor = cursor;
    this.mustLoad ||= reload || (messages.length > 0 && !this.view.channel);
    if (this.mustLoad) await this.load();
    else if (messages.length) {
      this.view.add(messages);
      state.fixing &&= messages.find(({number}) => number === state.fixing.number) ?? state.fixing;
      this.isStale = true;
      draw();
    }
    while (this.view.wantsMore(mainScroller())) {
      await this.view.extend(mainScroller());
      draw();
    }
    if (this.isStale && !document.hidden && performance.now() >= this.nextRefresh) await this.refresh();
  }

  /** Fetches anew everything that holds chat, so that nothing erased stays on the page. */
  async load() {
    const {api, route} = this, isFirst = !this.view;
    if (state.fixing) await this.reloadFixing();
    const asked = route.thread ? await api.message(Number(route.thread)) : route;
    const find = () => state.channels.find(({origin, channel}) => asked.channel == null || (channel === asked.channel && origin === (asked.origin ?? origin)));
    if (!isFirst || !find()) await listChannels(api);
    const channel = find();
    let view = state.channels.length ? problemView(route, `There is no channel “${route.channel}” here`) : emptyView(route);
    if (channel) {
      view = new (viewClass(route))(route, channel, api);
      await view.load(isFirst ? this.place : currentPlace());
    }
    this.show(view);
    if (channel) await this.loadSide();
    this.mustLoad = false;
  }

  async reloadFixing() {
    const {number} = state.fixing, now = await this.api.message(number).catch((error) => (error.status === 404 ? null : Promise.reject(error)));
    if (state.fixing?.number === number) state.fixing = now;
  }

  async loadSide() {
    const {channel} = this.view;
    const [{threads}, open] = await Promise.all([this.api.threads(channel, {limit: 15}), this.api.questions(channel, {limit: 50})]);
    state.side = {channel, threads, open};
  }

  /** Waits five times as long as it took, so that many open pages cannot overload the daemon. */
  async refresh() {
    const started = performance.now();
    await this.view.refresh();
    await this.loadSide();
    this.isStale = false;
    this.nextRefresh = performance.now() + Math.min(5 * (performance.now() - started), 10_000);
  }

  show(view) {
    this.controller.signal.throwIfAborted();
    const isFirst = !this.view, focus = document.activeElement, {route, address} = this;
    const followsFocus = state.shown && !focus.matches("input, select"), usesKeyboard = focus.matches(":focus-visible");
    if (isFirst && state.shown) rememberPlace(state.shown.address, currentPlace());
    if (view instanceof ChannelView) state.lastChannel = {...view.channel, address: address || "#"};
    if (view instanceof SearchView) state.lastSearch = address;
    view.activeId = this.view?.activeId;
    Object.assign(state, {view: (this.view = view), shown: this, needsToken: false, tokenProblem: null, isConnected: true});
    draw();
    if (!isFirst) return;
    const scroller = mainScroller(), row = scroller.querySelector(`[data-number="${view.target}"]`);
    if (this.place) returnTo(scroller, this.place);
    else if (row && (view.markedNumber || route.day)) row.scrollIntoView({block: route.day ? "start" : "center"});
    else if (view instanceof ChannelView) scroller.scrollTop = scroller.scrollHeight;
    const left = scroller.querySelector(`[data-key="${CSS.escape(this.place?.focus ?? "")}"]`), item = left?.querySelector(".card") ?? left ?? row;
    if (followsFocus) (usesKeyboard && item ? item : scroller).focus({preventScroll: true});
    for (const [id, value] of [["words", route.q], ["day", route.day]]) {
      const input = document.getElementById(id);
      if (input && input !== document.activeElement) input.value = value ?? "";
    }
  }

  fail(error) {
    if (error instanceof Unreachable) state.isConnected = false;
    else if (error.status === 401) askForToken();
    else if (error instanceof Refusal) {
      this.show(problemView(this.route, `${error.message[0].toUpperCase()}${error.message.slice(1)}`));
      this.mustLoad = false;
    } else reportError(error);
  }
}

function viewClass({thread, q, view}) {
  const named = new Map([["threads", ThreadsView], ["questions", QueueView], ["stats", StatsView]]);
  return thread ? ThreadView : q ? SearchView : named.get(view) ?? ChannelView;
}

async function listChannels(api) {
  const {channels, read_only} = await api.channels();
  Object.assign(state, {channels, titles: new Map(channels.map((each) => [addressOf(each), each.title])), canWrite: !read_only});
}

function askForToken() {
  state.visit.controller.abort();
  const tokenProblem = source.token && "That token was refused.";
  source.token = null;
  Object.assign(state, {needsToken: true, tokenProblem, view: null, shown: null, side: null, fixing: null, channels: []});
  draw();
  document.querySelector("#token").focus();
}

/** With `returns`, the view opens where the reader left it. Back, Forward and a reload always do. */
function navigate(returns = Boolean(history.state)) {
  const place = returns ? places.get(location.hash) ?? history.state?.place : undefined;
  history.replaceState({}, "");
  state.visit?.controller.abort();
  state.visit = new Visit(place);
  state.visit.run();
}

function goTo(address, returns = false) {
  if (address !== (location.hash || "#")) history.pushState(null, "", address);
  navigate(returns);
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
    const {view} = state, last = view?.messages?.at(-1)?.number ?? state.side?.threads[0]?.number ?? 1;
    document.body.style.setProperty("--digits", String(last).length);
    patch(document.querySelector("#page"), [layout()]);
    for (const [scroller, place] of before) if (scroller.isConnected) returnTo(scroller, place);
    document.title = view ? `${view.title} · Unbraid` : "Unbraid";
  } finally {
    draw.isRunning = false;
  }
}

addEventListener("popstate", () => navigate());
addEventListener("resize", draw);
addEventListener("beforeunload", () => state.view && state.shown === state.visit && history.replaceState({place: currentPlace()}, ""));
document.addEventListener("visibilitychange", () => state.visit.wake());
document.addEventListener("keydown", onKey);
document.addEventListener("focusin", onFocus);
document.addEventListener("click", onLinkClick);
navigate();
draw();
