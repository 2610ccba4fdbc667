// The two views that are transcripts: a channel, and one thread of it.

const STATUSES = {open: "Open", answered: "Answered", solved: "Solved", none: "Not a question"};

class ChannelView extends TranscriptView {
  fetch(range) { return this.api.messages(this.channel, range); }
  linkOf({number}) { return this.href({thread: number}); }
  linkLabel(label) { return `Open thread ${label}`; }

  async load(place) {
    const {at, day} = this.route;
    if (at) this.target = this.markedNumber = place ? await numberNow(this.api, at) : (await this.api.message(at)).number;
    else if (day && !place) {
      this.target = (await this.fetch({since: clock.midnight(day) ?? day, limit: 1})).messages[0]?.number;
      if (!this.target) notify("Nothing was said on or after that day, so these are the latest messages.", CLOSE);
    }
    await this.loadAround(!place ? this.target : place.follows ? null : await numberNow(this.api, place.number));
  }

  add(changed) {
    const first = this.hasEarlier ? this.messages[0].number : 0, last = this.hasLater ? this.messages.at(-1).number : Infinity;
    const held = changed.filter(({number}) => first <= number && number <= last);
    const byId = new Map([...this.messages, ...held].map((each) => [each.id, each]));
    const all = [...byId.values()].sort((a, b) => a.number - b.number), {follows, number} = currentPlace();
    // What is dropped is far from the reader.
    const isFarFromFirst = all.findIndex((each) => each.number === number) > all.length - MAX_MESSAGES + PAGE_SIZE;
    if (held.length) this.keep(all, follows || isFarFromFirst ? "last" : "first");
  }

  async refresh() {}
}

class ThreadView extends TranscriptView {
  askedBefore = new AskedBefore(this.api);
  /** What has become of each question, by its number. */
  outcomes = new Map();

  get title() { return this.thread.title || "(erased)"; }
  linkOf({number}) { return this.href({at: number}); }
  linkLabel(label) { return `Thread ${label}: show this message in the channel`; }

  async fetch(range) {
    const {messages, next, questions, ...thread} = await this.api.thread(this.target, range);
    const unchanged = new Map(this.messages.map((each) => [JSON.stringify(each), each]));
    for (const {number} of messages) this.outcomes.delete(number);
    for (const each of questions) this.outcomes.set(each.number, each);
    this.thread = thread;
    return {messages: messages.map((each) => unchanged.get(JSON.stringify(each)) ?? each), next};
  }

  async load(place) {
    this.target ??= await numberNow(this.api, this.route.thread);
    await this.loadAround((await numberNow(this.api, place?.number)) ?? this.target);
    this.markedNumber = this.target === this.thread.number ? null : this.target;
    const isWanted = ({number}) => number === this.target || number === this.thread.question_message?.number;
    this.askedBefore.lookUp(this.messages.filter((each) => this.outcomes.has(each.number) && isWanted(each)));
  }

  keep(messages, end) {
    super.keep(messages, end);
    const held = new Set(this.messages.map(({number}) => number));
    this.outcomes = new Map([...this.outcomes].filter(([number]) => held.has(number)));
  }

  heading() {
    const {thread} = this, {answer_message: answer} = thread, {lastSearch, lastChannel} = state;
    const toChannel = lastChannel && isSameChannel(this.channel, lastChannel) ? lastChannel.address : this.href({at: this.target});
    return [
      heading(this.title, [statusChip(thread.status), summaryOf(thread)],
        this.route.q && lastSearch && backLink("← Results", lastSearch),
        backLink("← Channel", toChannel),
        h("button", {onclick: () => copyThread(thread)}, "Copy as Markdown")),
      answer && h("a.answer", {id: "answer", href: this.href({thread: answer.number})}, answerLine(answer)),
    ];
  }

  extras(message) {
    const {number} = message, outcome = this.outcomes.get(number), all = [...this.outcomes.values()];
    const isAnswer = all.some((each) => each.answer_number === number) || this.thread.answer_message?.number === number;
    const earlier = [this.thread.question_message, ...all].filter((each) => each?.number < number);
    const question = Math.max(0, ...earlier.map((each) => each.number));
    const button = (label, tabindex, ...mark) => h("button", {tabindex, onclick: () => setMark(...mark)}, label);
    return {
      inputs: [JSON.stringify(outcome), isAnswer, question, this.askedBefore.found.get(number), outcome && state.notice],
      notes: (tabindex) => [
        isAnswer && h("b.is-answer", {}, "✓ the answer"),
        outcome && (state.canWrite ? statusMenu(outcome, tabindex) : statusChip(outcome.status)),
        outcome && this.askedBefore.describe(message),
      ],
      buttons: (tabindex) => isShown(message) && !outcome && [
        question > 0 && !isAnswer && button("Mark as the answer", tabindex, question, {answer: number}, markOf(this.outcomes.get(question))),
        button("It asks a question", tabindex, number, {status: "open"}, null),
      ],
    };
  }
}

/** Returns the mark that gives a question this outcome, or null if the model decided it. */
function markOf(outcome) {
  return outcome?.marked ? {status: outcome.status, answer: outcome.answer_number} : null;
}

function statusMenu(outcome, tabindex) {
  const {number, status, marked} = outcome;
  const choices = {...STATUSES, ...(marked && {model: "Let Unbraid judge"})};
  const onchange = ({target: {value}}) => setMark(number, value === "model" ? null : {status: value === "none" ? null : value}, markOf(outcome));
  const onkeydown = (event) => {  // On a closed menu, each arrow key would set a mark.
    if (!event.key.startsWith("Arrow") || !event.target.showPicker) return;
    event.preventDefault();
    event.target.showPicker();
  };
  return h("select.status", {"aria-label": "Status", tabindex, value: status, onchange, onkeydown},
    Object.entries(choices).map(([value, text]) => h("option", {value}, text)));
}

/** Returns the number that a message has now, since an import may have changed it. A deleted one keeps its number. */
async function numberNow(api, number) {
  if (!number) return null;
  try {
    return (await api.message(number)).number;
  } catch (error) {
    if (error.status === 404) return Number(number);
    throw error;
  }
}
