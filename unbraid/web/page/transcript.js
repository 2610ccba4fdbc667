// Draws a list of messages, with a coloured strand down the side for each thread.

const LOW_CONFIDENCE = 0.5;
/** A strand ends when its thread has had no message for this many rows. */
const MAX_SILENT_ROWS = 25;

class Transcript {
  messages = [];
  rows = new Map();  // by message number
  columns = new Map();  // each message's last column, so that strands stay in place when redrawn

  constructor(list, clock, palette, hrefOf) {
    Object.assign(this, {list, clock, palette, hrefOf});
  }

  get(number) {
    return this.messages.find((each) => each.number === number);
  }

  /** Adds or replaces messages by number. Keeps the first `keep` of them, or the last if `keep` is negative. */
  merge(messages, keep = Infinity) {
    const all = new Map([...this.messages, ...messages].map((each) => [each.number, each]));
    const sorted = [...all.values()].sort((a, b) => a.number - b.number);
    this.messages = keep < 0 ? sorted.slice(keep) : sorted.slice(0, keep);
  }

  /** Updates only the rows that have changed. */
  draw(marked, fixing) {
    for (const each of this.messages) {
      if (each.kind !== "system" && this.rows.get(each.number)?.message !== each) this.palette.use(each.thread);
    }
    const [strands, width] = this.strands(innerWidth > 760 ? 8 : 5), rows = new Map(), wanted = [];
    this.list.style.setProperty("--columns", width);
    if (this.messages.length) document.body.style.setProperty("--digits", String(this.messages.at(-1).number).length);
    let day = "";
    this.messages.forEach((message, at) => {
      const row = this.rows.get(message.number) ?? {item: element("li", {tabIndex: -1})};
      if (row.message !== message) this.fill(row, message);
      if (row.strands !== (row.strands = strands[at].join())) {
        row.gutter.replaceChildren(...strands[at].map(([column, classes]) => mark(column, classes)));
      }
      row.item.classList.toggle("marked", message.number === (fixing ?? marked));
      row.item.classList.toggle("unavailable", fixing != null && message.number > fixing);
      if (day !== row.day) wanted.push(row.date ??= element("li.date", {}, row.day));
      day = row.day;
      wanted.push(row.item);
      rows.set(message.number, row);
    });
    this.rows = rows;
    const kept = new Set(wanted);
    for (const item of [...this.list.children]) if (!kept.has(item)) item.remove();
    let next = this.list.firstChild;
    for (const item of wanted) {
      if (item === next) next = next.nextSibling;
      else this.list.insertBefore(item, next);
    }
  }

  fill(row, message) {
    const {kind, speaker, text, number} = message, isTalk = kind !== "system";
    const classes = [kind, !message.parent && "first", !message.final && "provisional", isTalk && this.palette.of(message.thread)];
    const label = message.thread_number ?? "…";
    Object.assign(row, {message, day: this.clock.day(message.time), gutter: element("span.gutter"), strands: null});
    row.item.className = ["row", ...classes].filter(Boolean).join(" ");
    Object.assign(row.item.dataset, {number, thread: message.thread});
    row.item.replaceChildren(...[
      element("time", {dateTime: message.time}, this.clock.time(message.time)),
      row.gutter,
      isTalk && element("a.tag", {href: this.hrefOf(message), tabIndex: -1, ariaLabel: `Thread ${label}`}, label),
      isTalk && element("span.who", {title: speaker}, kind === "action" ? `* ${speaker}` : speaker),
      element("span.text", {},
        text ? element("bdi", {}, isTalk ? text : `${speaker} ${text}`) : element("span.gone", {}, "(no text)"),
        isTalk && badgeFor(message)),
      isTalk && element("button.fix.if-live", {tabIndex: -1, title: "Say what this message answers"}, "Fix"),
    ].filter(Boolean));
  }

  /** Returns each row's gutter marks as [column, classes], and the number of columns that they need. */
  strands(maxColumns) {
    const runs = [], open = new Map();
    this.messages.forEach(({kind, thread}, at) => {
      if (kind === "system") return;
      if (!(at - open.get(thread)?.rows.at(-1) <= MAX_SILENT_ROWS)) runs.push(open.set(thread, {thread, rows: []}).get(thread));
      open.get(thread).rows.push(at);
    });
    const marks = this.messages.map(() => []), busyUntil = Array(maxColumns).fill(-1), columns = new Map();
    for (const {thread, rows} of runs) {
      const first = rows[0], last = rows.at(-1), colour = this.palette.of(thread);
      const column = [this.columns.get(`${thread} ${this.messages[last].number}`), ...busyUntil.keys()].find((each) => busyUntil[each] < first);
      if (column != null) busyUntil[column] = last;
      for (let at = first; column != null && first < last && at <= last; at++) {
        marks[at].push([column, `strand.${colour}${at === first ? ".begins" : at === last ? ".ends" : ""}`]);
      }
      for (const at of rows) {
        const {parent, final, number} = this.messages[at];
        marks[at].push([column ?? maxColumns, `dot.${colour}${parent ? "" : ".first"}${final ? "" : ".provisional"}`]);
        columns.set(`${thread} ${number}`, column);
      }
    }
    this.columns = columns;
    return [marks, Math.max(3, ...marks.flat().map(([column]) => column + 1))];
  }
}

function mark(column, classes) {
  const made = element(`i.${classes}`);
  made.style.setProperty("--at", column);
  return made;
}

function badgeFor({decided_by, confidence, reason}) {
  if (decided_by === "person") return element("span.badge.sure", {}, "✓ corrected");
  const title = reason ?? `The model is ${Math.round(100 * confidence)}% sure of this link`;
  return confidence < LOW_CONFIDENCE && element("span.badge", {title}, "unsure");
}
