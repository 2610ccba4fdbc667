// A visit loads the view of one address, and keeps it current until the reader leaves.
//
// The page asks the server for changes twice a second, and holds no connection open, since a browser allows only six
// for all its tabs. A visit makes its requests one after another, so an old answer never replaces a newer one.

const POLL_INTERVAL = 500, HIDDEN_POLL_INTERVAL = 3000;
/** The last view is no longer kept current while the next one loads, so after this long it is taken off the screen. */
const LOADING_DELAY = 1000;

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

  /** `entry` is the id of its entry in the browser's history. */
  constructor(entry, place) {
    Object.assign(this, {entry, place});
  }

  async run() {
    const {signal} = this.controller;
    setTimeout(() => signal.aborted || this.view || this.showLoading(), LOADING_DELAY);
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
    const {messages, reload, cursor} = await this.api.changes(this.view?.channel, state.cursor);
    state.cursor = cursor;
    if (reload && !this.view) state.side = null;
    this.mustLoad ||= reload || (messages.length > 0 && this.view instanceof NoticeView);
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
    if (!isFirst || !state.channels.length) await listChannels(api);
    const asked = route.thread ? await api.message(route.thread) : route;
    if (!findChannel(asked)) await listChannels(api);
    const channel = findChannel(asked);
    let view = state.channels.length ? problemView(route, null, `There is no channel “${route.channel}” here`) : emptyView(route);
    if (channel) {
      if (route.channel == null) this.nameChannel(channel);
      view = new (viewClass(route))(route, channel, api);
      await view.load(isFirst ? this.place : currentPlace());
    }
    this.show(view);
    if (channel) await this.loadSide();
    this.mustLoad = false;
  }

  /** An address with no channel means the first one, which must not change as others are added. */
  nameChannel({origin, channel}) {
    this.address = addressOf(Object.assign(this.route, {origin, channel}), this.route);
    history.replaceState(history.state, "", this.address);
  }

  showLoading() {
    Object.assign(state, {view: new NoticeView(this.route, state.view?.channel, "Loading…"), shown: this, side: null});
    draw();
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
    if (!view.channel) state.side = null;
    if (view.channel && state.fixing && !isSameChannel(view.channel, state.fixing)) state.fixing = null;
    if (view instanceof ChannelView) state.lastChannel = {...view.channel, address};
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
      const problem = /^(path|query)\./.test(error.message) ? "that address is not valid" : error.message;
      this.show(problemView(this.route, findChannel(this.route), problem.replace(/^./, (letter) => letter.toUpperCase())));
      this.mustLoad = false;
    } else reportError(error);
  }
}

function viewClass({thread, q, view}) {
  const named = new Map([["threads", ThreadsView], ["questions", QueueView], ["stats", StatsView]]);
  return thread ? ThreadView : q ? SearchView : named.get(view) ?? ChannelView;
}

/** With no name this finds the first channel, and with no origin the first of that name. */
function findChannel({origin, channel}) {
  return state.channels.find((each) => channel == null || (each.channel === channel && each.origin === (origin ?? each.origin)));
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
