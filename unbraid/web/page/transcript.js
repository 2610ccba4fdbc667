// A transcript holds a few hundred messages around the reader's place, and draws a coloured strand for each thread.

/** Scrolling fetches only a STEP at a time, since drawing more would hold up a frame. */
const PAGE_SIZE = 100, STEP = 30, MAX_MESSAGES = 300;
const LOW_CONFIDENCE = 0.5;
/** A strand ends when its thread has had no message for this many rows. */
const MAX_SILENT_ROWS = 25;

/** Its subclasses have `fetch(range)`, which returns `messages` and the `next` position, and `linkOf(message)`. */
class TranscriptView extends View {
  isTranscript = true;
  messages = [];
  hasEarlier = false;
  hasLater = false;
  /** The number of the message that the address points to, and the id of the one that Tab reaches. */
  target = null;
  activeId = null;
  /** Each message's last column, so that strands stay in place. */
  columns = new Map();
  /** The day of each message object that has been drawn. */
  days = new WeakMap();

  /** Fetches the messages around a number, or with null the last ones. */
  async loadAround(number) {
    const [earlier, later] = await Promise.all([
      this.fetch({before: number ?? undefined, limit: PAGE_SIZE}),
      number ? this.fetch({after: number - 1, limit: PAGE_SIZE}) : {messages: []},
    ]);
    this.keep([...earlier.messages, ...later.messages], "first");
    this.hasEarlier = Boolean(earlier.next);
    this.hasLater = Boolean(later.next);
  }

  /** On a very tall screen both ends are near, and fetching at each in turn would never stop. */
  wantsMore(scroller) {
    const margin = Math.min(3 * scroller.clientHeight, 1500), {hasEarlier, hasLater} = this;
    if (hasEarlier && scroller.scrollTop < margin) return "earlier";
    const hasRoom = this.messages.length < MAX_MESSAGES || scroller.scrollTop > scroller.scrollHeight / 2;
    return hasLater && hasRoom && distanceToEnd(scroller) < margin && "later";
  }

  async extend(scroller) {
    if (this.wantsMore(scroller) === "earlier") {
      const page = await this.fetch({before: this.messages[0].number, limit: STEP});
      this.hasEarlier = Boolean(page.next);
      this.keep([...page.messages, ...this.messages], "first");
    } else {
      const page = await this.fetch({after: this.messages.at(-1).number, limit: STEP});
      this.hasLater = Boolean(page.next);
      this.keep([...this.messages, ...page.messages], "last");
    }
  }

  /** Holds these messages or, if they are too many, the "first" or the "last" of them. */
  keep(messages, end) {
    if (messages.length > MAX_MESSAGES) this[end === "first" ? "hasLater" : "hasEarlier"] = true;
    this.messages = end === "first" ? messages.slice(0, MAX_MESSAGES) : messages.slice(-MAX_MESSAGES);
  }

  /** Returns what a row shows besides its message: its `inputs` for `memo`, and its `notes` and `buttons`. */
  extras(message) { return {inputs: []}; }

  body() {
    const {messages, days} = this, maxColumns = innerWidth > 760 ? 8 : 5;
    for (const each of messages.filter((message) => !days.has(message))) {
      days.set(each, clock.day(each.time));
      if (each.kind !== "system") palette.use(each.thread);
    }
    if (this.drawn?.messages !== messages || this.drawn.maxColumns !== maxColumns) this.drawn = {messages, maxColumns, ...this.strands(maxColumns)};
    const active = messages.find(({id}) => id === this.activeId) ?? messages.findLast(({kind}) => kind !== "system");
    const rows = messages.map((message, at) => [
      days.get(message) !== (days.get(messages[at - 1]) ?? "") && h("li.date", {key: message.id}, days.get(message)),
      this.row(message, this.drawn.marks[at], message === active),
    ]);
    return [
      this.hasEarlier && h("p.empty", {}, "Loading earlier messages…"),
      h("ol", {id: "rows", "aria-label": "Messages", "--columns": this.drawn.width, onmouseover: markThread, onmouseleave: markThread}, rows),
      this.hasLater && h("p.empty", {}, "Loading later messages…"),
    ];
  }

  row(message, marks, isActive) {
    const {kind, speaker, text, number, thread} = message, isTalk = kind !== "system", {fixing, canWrite} = state;
    const colour = isTalk && palette.of(thread), isMarked = number === (fixing?.number ?? this.markedNumber);
    const isUnavailable = number > fixing?.number, extras = this.extras(message), tabindex = isActive ? 0 : -1;
    const isChosen = message.id === this.activeId, label = message.thread_number ?? "…";
    const inputs = [message, marks.join(), isActive, isChosen, isMarked, isUnavailable, canWrite, colour, ...extras.inputs];
    return memo("li.row", message.id, inputs, () => h("li.row", {
      class: [kind, colour, !message.parent && "first", !message.final && "provisional", isMarked && "marked", isChosen && "chosen"],
      "data-key": message.id, "data-number": number, "data-thread": thread, tabindex: isTalk && tabindex, inert: isUnavailable,
    },
      h("time", {datetime: message.time}, clock.time(message.time)),
      h("span.gutter", {}, marks.map(([column, classes]) => h("i", {class: classes, "--at": column}))),
      isTalk && h("a.tag", {href: this.linkOf(message), tabindex, "aria-label": this.linkLabel(label), title: this.linkLabel(label)}, label),
      h("div.text", {},
        isTalk && canWrite && h("span.buttons", {},
          extras.buttons?.(tabindex),
          h("button.fix", {tabindex, title: "Say what this message answers", onclick: () => startFixing(message)}, "Fix")),
        isTalk && speaker && [h("bdi.who", {}, kind === "action" ? `* ${speaker}` : speaker), " "],
        text ? h("bdi.said", {}, isTalk ? richText(text, this.route.q) : `${speaker} ${text}`) : h("span.gone", {}, isTalk || !speaker ? "(no text)" : speaker),
        isTalk && badgeFor(message),
        extras.notes?.(tabindex))));
  }

  /** Returns each row's gutter marks as [column, classes], and the number of columns that they need. */
  strands(maxColumns) {
    const runs = [], open = new Map();
    this.messages.forEach(({kind, thread}, at) => {
      if (kind === "system") return;
      if (!(at - open.get(thread)?.rows.at(-1) <= MAX_SILENT_ROWS)) runs.push(open.set(thread, {thread, rows: []}).get(thread));
      open.get(thread).rows.push(at);
    });
    const marks = this.messages.map(() => []), spans = Array.from({length: maxColumns}, () => []), columns = new Map();
    for (const run of runs) run.usual = run.rows.map((at) => this.columns.get(this.messages[at].id)).find((each) => each != null);
    // The strands that are drawn already choose first, so that new messages do not push them aside.
    for (const {thread, rows, usual} of runs.toSorted((a, b) => (a.usual == null) - (b.usual == null))) {
      const first = rows[0], last = rows.at(-1), colour = palette.of(thread);
      const column = [usual, ...spans.keys()].find((each) => spans[each]?.every(([from, to]) => to < first || last < from));
      spans[column]?.push([first, last]);
      for (let at = first; column != null && first < last && at <= last; at++) {
        marks[at].push([column, `strand ${colour}${at === first ? " begins" : at === last ? " ends" : ""}`]);
      }
      for (const at of rows) {
        const {id, parent, final} = this.messages[at];
        marks[at].push([column ?? maxColumns, `dot ${colour}${parent ? "" : " first"}${final ? "" : " provisional"}`]);
        columns.set(id, column);
      }
    }
    this.columns = columns;
    for (const each of marks) each.sort(([a], [b]) => a - b);
    // The gutter never narrows, since that would wrap every line anew.
    return {marks, width: Math.max(this.drawn?.width ?? 3, ...marks.flat().map(([column]) => column + 1))};
  }
}

function badgeFor({decided_by, confidence, reason}) {
  if (decided_by === "person") return h("span.badge.sure", {}, "✓ corrected");
  const title = reason ?? `The model is ${Math.round(100 * confidence)}% sure of this link`;
  return confidence < LOW_CONFIDENCE && h("span.badge", {title}, "unsure");
}

/** Tints the thread under the mouse. This happens too often to draw the page for it. */
function markThread({type, target, currentTarget: list}) {
  const thread = type === "mouseover" && !state.view.route.thread && target.closest(".row")?.dataset.thread;
  if (thread === list.tinted) return;
  list.tinted = thread;
  for (const row of list.children) row.toggleAttribute("data-tinted", row.dataset.thread === thread);
}
