// The views that are lists: threads, search results and open questions. Also the views that have only a notice.

const LIST_PAGE = 30;

/** Its subclasses have `fetch(position, limit)`, which returns items and the `next` position, and `keyOf(item)`. */
class ListView extends View {
  items = [];

  extent() { return {count: this.items.length}; }

  async load(place, start = undefined) {
    let list = {items: [], next: start};
    do list = await this.withPage(list, Math.min(Math.max((place?.count ?? 0) - list.items.length, LIST_PAGE), 100));
    while (list.next && list.items.length < place?.count);
    Object.assign(this, list);
  }

  wantsMore(scroller) {
    return this.next && this.items.length < MAX_LISTED && distanceToEnd(scroller) < scroller.clientHeight;
  }

  async extend() {
    Object.assign(this, await this.withPage(this, LIST_PAGE));
  }

  /** A later page can repeat a thread, which is then left out. */
  async withPage({items, next}, limit) {
    const page = await this.fetch(next, limit), known = new Set(items.map(this.keyOf));
    return {items: [...items, ...page.items.filter((each) => !known.has(this.keyOf(each)))], next: page.next};
  }

  list(label, cards, ifEmpty) {
    return [
      h("ol.cards", {id: this.listId, "aria-label": label}, cards),
      !cards.length && h("p.empty", {id: "empty"}, ifEmpty),
      this.next && h("p.empty", {}, this.items.length < MAX_LISTED ? "Loading more…" : "The list ends here. Search to find the rest."),
    ];
  }
}

class ThreadsView extends ListView {
  tab = "threads";
  listId = "all-threads";
  keyOf = threadKey;

  async fetch(before, limit) {
    const {threads, next} = await this.api.threads(this.channel, {before, limit});
    return {items: threads, next};
  }

  heading() { return heading("Threads", "The most recently active first"); }

  body() {
    const threads = inSteadyOrder(mainScroller()?.querySelector("#all-threads") && mainScroller(), this.items, threadKey);
    return this.list("Threads", threads.map((each) => threadCard(each)), "There are no conversations yet.");
  }
}

class SearchView extends ListView {
  tab = null;
  listId = "hits";
  keyOf = threadKey;

  async fetch(before, limit) {
    const {threads, next} = await this.api.search(this.route.all ? null : this.channel, this.route.q, {before, limit});
    return {items: threads, next};
  }

  extent() { return {...super.extent(), newest: this.items[0]?.match.number}; }

  /** Coming back shows the same results, and no newer ones. */
  async load(place) {
    const newest = await numberNow(this.api, place?.newest);
    await super.load(place, newest ? newest + 1 : undefined);
  }

  async refresh() {}

  heading() {
    const {q, all} = this.route, {lastChannel} = state;
    return heading(`Threads with “${q}”`, "The latest first",
      backLink("← Channel", lastChannel && isSameChannel(this.channel, lastChannel) ? lastChannel.address : this.href()),
      state.channels.length > 1 && switcher("Where to search", [["This channel", this.href({q}), !all], ["All channels", this.href({q, all: 1}), all]]));
  }

  body() {
    const {q, all} = this.route, titleOf = (thread) => state.titles.get(addressOf(thread)) ?? thread.channel;
    const cards = this.items.map((each) => threadCard(each, q, all && titleOf(each)));
    return this.list("Search results", cards, `No message ${all ? "" : "in this channel "}has all of those words.`);
  }
}

class QueueView extends ListView {
  tab = "questions";
  listId = "queue";
  keyOf = ({question}) => question.id;
  askedBefore = new AskedBefore(this.api);

  async fetch(after, limit) {
    const {days} = this.route;
    // The server's own period ends at the channel's last message, and the longer ones are counted from that.
    const usual = days && (await this.api.questions(this.channel, {limit: 1})).since;
    const since = usual ? new Date(Math.max(new Date(usual) - (days - 1) * DAY, -DAY)).toJSON() : undefined;
    const {questions, next, has_older} = await this.api.questions(this.channel, {since, after: after ?? undefined, limit});
    this.hasOlder = has_older;
    this.askedBefore.lookUp(questions.map(({question}) => question));
    return {items: questions, next};
  }

  heading() {
    const periods = [["Recent"], ["Week", "7"], ["Month", "30"], ["All", "99999"]];
    return heading("Waiting for an answer", "The longest wait first",
      source.isLive && switcher("Period", periods.map(([text, days]) => [text, this.href({view: "questions", days}), this.route.days === days])));
  }

  body() {
    const mark = (label, {question, marked}, status) => h("button", {onclick: () => setMark(question.number, {status}, marked ? {status: "open"} : null)}, label);
    const cards = this.items.map((each) => questionCard({...each, title: shorten(each.question.text, 400)},
      this.askedBefore.describe(each.question),
      state.canWrite && h("div.controls", {}, mark("Solved", each, "solved"), mark("Not a question", each, null))));
    const older = h("a.url", {href: this.href({view: "questions", days: 99999})}, "Older questions");
    return [this.hasOlder && h("p.empty", {}, older, " are open too."), this.list("Open questions", cards, "Nobody is waiting.")];
  }
}

/** Says why there is nothing to show. It is replaced when any message arrives. */
class NoticeView extends View {
  tab = null;

  constructor(route, channel, title, ...content) {
    super(route, channel, null);
    Object.assign(this, {notice: title, content});
  }

  get title() { return this.notice; }
  async refresh() {}
  heading() { return null; }
  body() { return h("div.guide", {id: "empty"}, h("h1", {}, this.notice), this.content); }
}

function problemView(route, channel, problem) {
  const [href, label] = channel ? [addressOf(channel), `Go to ${channel.title}`] : ["#", "Go to the first channel"];
  return new NoticeView(route, channel, problem, h("p", {}, h("a.url", {href}, label), ", or choose another above."));
}

function emptyView(route) {
  const step = (text, command) => [h("p", {}, text), h("code.block", {}, command)];
  return new NoticeView(route, null, "No messages yet", source.isLive && [
    h("p", {}, "They will appear here as they arrive. Give each command the same --db or --config as this server."),
    step("Import logs or an export:", "unbraid replay PATH --channel '#help' --db unbraid.db"),
    step("Listen to an IRC channel:", "unbraid run 'ircs://irc.libera.chat/#your-channel'"),
    step("Connect Slack, Discord, Matrix, Kafka or MQTT in a settings file:", "unbraid run --config unbraid.toml"),
    step("Or watch an example first:", "unbraid demo"),
  ]);
}
