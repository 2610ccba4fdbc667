// What all views have in common, and the parts that several of them show.

/** The most threads or questions that a list holds. */
const MAX_LISTED = 1000;

/** A view fetches and describes what one address shows. After an erasure it is replaced, with all that it holds. */
class View {
  tab = "chat";

  constructor(route, channel, api) {
    Object.assign(this, {route, channel, api});
  }

  get title() { return this.channel.title; }

  /** Fetches what is shown at a remembered place, or else at the start. */
  async load(place) {}

  /** Takes the messages that have changed in its channel. `refresh` is called soon afterwards. */
  add(messages) {}
  refresh() { return this.load(currentPlace()); }

  /** Whether the reader is near an end of what is held, so that `extend(scroller)` should fetch more. */
  wantsMore(scroller) { return false; }

  /** Returns what `load` needs in a place, besides the items in view. */
  extent() { return {}; }

  heading() { return h("h1.unseen", {}, this.title); }
  href(parts) { return addressOf(this.channel, parts); }
}

function addressOf({origin, channel}, parts = {}) {
  return `#${new URLSearchParams([...Object.entries({origin, channel, ...parts})].filter(([, value]) => value != null))}`;
}

function heading(title, summary, ...controls) {
  return h("div.heading", {id: "heading"},
    h("div.titles", {}, h("h1", {}, h("bdi", {}, title)), summary && h("small", {}, summary)), h("div.controls", {}, controls));
}

/** A link that returns to the place at which the reader left its address. */
function backLink(label, href) {
  return h("a.button", {href, "data-returns": true}, label);
}

function switcher(label, choices) {
  return h("nav.switcher", {"aria-label": label},
    choices.map(([text, href, isCurrent]) => h("a", {href, "aria-current": isCurrent && "true"}, text)));
}

function statusChip(status) {
  return status && h("span.chip", {class: status}, status);
}

function summaryOf({participants, size, last_time}) {
  const people = participants.slice(0, 3).join(", ") + (participants.length > 3 ? ` +${participants.length - 3}` : "");
  return [plural(size, "message"), people, clock.when(last_time)].filter(Boolean).join(" · ");
}

function answerLine({speaker, text}) {
  return [h("b", {}, "Answer: "), h("bdi", {}, shorten(text, 300)), " — ", h("bdi", {}, speaker)];
}

function threadKey({origin, channel, thread}) {
  return JSON.stringify([origin, channel, thread]);
}

/** A search result has a `match`, which is quoted, and which the link leads to. */
function threadCard(thread, query = null, channelTitle = null) {
  const {match, answer_message: answer} = thread, key = threadKey(thread), colour = palette.of(thread.thread);
  const href = addressOf(thread, {thread: (match ?? thread).number, q: query});
  return memo("li", key, [thread, colour], () => h("li", {"data-key": key}, h("a.card", {href, class: colour},
    h("span.tag", {}, thread.number),
    h("bdi.title", {}, marked(thread.title || "(erased)", wordsPattern(query))),
    match && match.text !== thread.title && h("q", {}, excerpt(match.text, query)),
    answer && h("span.answer", {}, answerLine(answer)),
    h("small", {}, statusChip(thread.status), channelTitle && [h("bdi", {}, channelTitle), " · "], summaryOf(thread)))));
}

function questionCard({question, title, thread, has_left}, ...more) {
  // An old log's questions are not waiting now, so a file counts up to its last message.
  const now = source.isLive ? Date.now() : new Date(source.of(question).messages.at(-1).time);
  const wait = source.isLive && isUndated(question.time) ? clock.time(question.time) : `waiting ${duration(now - new Date(question.time))}`;
  return h("li.queued", {key: question.id, "data-key": question.id},
    h("a.card", {href: addressOf(question, {thread: question.number}), class: palette.of(thread)},
      h("span.tag", {}, question.number),
      h("bdi.title", {}, title),
      h("small", {}, h("bdi", {}, question.speaker), has_left && " (has left)", " · ", h("b", {}, wait))),
    more);
}

/** Finds the earlier threads that ask the same as some questions, one at a time and in the background. */
class AskedBefore {
  found = new Map();

  constructor(api) {
    this.api = api;
  }

  async lookUp(questions) {
    const wanted = questions.filter(({number}) => !this.found.has(number));
    for (const {number} of wanted) this.found.set(number, []);
    for (const question of wanted) {
      const {threads} = await this.api.similar(question).catch(() => ({threads: []}));
      this.found.set(question.number, threads.filter((each) => threadKey(each) !== threadKey(question)));
      if (threads.length) draw();
    }
    for (const number of [...this.found.keys()].slice(0, -MAX_LISTED)) this.found.delete(number);
  }

  describe(question) {
    const threads = this.found.get(question.number)?.slice(0, 3) ?? [];
    const close = threads.filter((each) => each.is_close);
    const link = (each) => h("a", {href: addressOf(each, {thread: each.match.number})},
      h("bdi.title", {}, each.title), " ", statusChip(each.status),
      each.answer_message && h("span.answer", {}, answerLine(each.answer_message)));
    // The other matches are often wrong, so they are folded away.
    return threads.length > 0 && h("details.asked-before", {open: close.length > 0},
      h("summary", {}, close.length ? "Asked before" : "Perhaps asked before"), (close.length ? close : threads).map(link));
  }
}
