// Small parts of the page. Chat is only ever inserted as a text node, never as HTML.

const $ = (selector) => document.querySelector(selector);

/** Makes an element, as in element("a.tag", {href}, "text", child). Children that are false or null are left out. */
function element(name, properties, ...children) {
  const [tag, ...classes] = name.split(".");
  const made = Object.assign(document.createElement(tag), {className: classes.join(" ")}, properties);
  made.append(...children.filter((child) => child || child === 0));
  return made;
}

function plural(number, noun) {
  return `${number.toLocaleString()} ${noun}${number === 1 ? "" : "s"}`;
}

class Clock {
  /** A standalone page shows the log's own times. A live page uses the reader's time zone. */
  constructor(timeZone) {
    const format = (options) => new Intl.DateTimeFormat(undefined, {timeZone, ...options});
    this.zone = timeZone;
    this.times = format({hour: "2-digit", minute: "2-digit", hourCycle: "h23"});
    this.days = format({weekday: "long", day: "numeric", month: "long", year: "numeric"});
    this.dates = format({dateStyle: "medium"});
  }

  time(iso) { return this.times.format(new Date(iso)); }
  midnight(day) { return new Date(`${day}T00:00${this.zone ? "Z" : ""}`).toISOString(); }

  /** A log with no date is dated 1970, so that year is not shown. */
  day(iso) { return iso < "1971" ? "" : this.days.format(new Date(iso)); }

  /** Formats a time, and adds its date unless that is the same as the date of `context`. */
  when(iso, context = Date.now()) {
    const date = this.dates.format(new Date(iso));
    return iso < "1971" || date === this.dates.format(new Date(context)) ? this.time(iso) : `${date}, ${this.time(iso)}`;
  }
}

/** A thread keeps its colour. A new thread gets the least recently used colour. */
class Palette {
  byThread = new Map();
  byAge = [0, 1, 2, 3, 4, 5, 6, 7];

  use(thread) {
    const colour = this.byThread.get(thread) ?? this.byAge[0];
    this.byAge = [...this.byAge.filter((each) => each !== colour), colour];
    this.byThread.delete(thread);
    this.byThread.set(thread, colour);
    if (this.byThread.size > 2000) this.byThread.delete(this.byThread.keys().next().value);
    return `c${colour}`;
  }

  /** Returns a thread's colour without reserving it, so that the threads in view keep distinct colours. */
  of(thread) {
    const sum = [...thread].reduce((total, letter) => total + letter.codePointAt(0), 0);
    return `c${this.byThread.get(thread) ?? sum % this.byAge.length}`;
  }
}

function card(colour, href, thread, text, summary, ...more) {
  return element("li", {}, element(`a.card.${colour}`, {href},
    element("span.tag", {}, thread.number), element("bdi", {}, text), ...more, element("small", {}, summary)));
}

function summaryOf(thread, clock, context) {
  const {participants: names} = thread;
  const people = names.slice(0, 3).join(", ") + (names.length > 3 ? ` +${names.length - 3}` : "");
  return [people, plural(thread.size, "message"), clock.when(thread.last_time, context), thread.status].filter(Boolean).join(" · ");
}

/** Returns an excerpt of the text around the first query word, with the query words highlighted. */
function quotation(text, query) {
  const words = query.match(/[\p{L}\p{M}\p{N}]+/gu) ?? ["$^"], pattern = new RegExp(`(${words.join("|")})`, "iu");
  const from = text.search(pattern) - 80, start = from > 0 ? Math.max(text.lastIndexOf(" ", from) + 1, from - 20) : 0, end = start + 240;
  const pieces = text.slice(start, end).split(pattern).map((piece, at) => (at % 2 ? element("mark", {}, piece) : piece));
  return element("q", {}, start > 0 && "…", ...pieces, end < text.length && "…");
}

/** Replaces a list's items, and keeps the keyboard focus on the same link. */
function refill(list, items) {
  if (list.children.length === items.length && items.every((item, at) => item.isEqualNode(list.children[at]))) return;
  const focused = list.contains(document.activeElement) && document.activeElement.href;
  list.replaceChildren(...items);
  [...list.querySelectorAll("a")].find((link) => link.href === focused)?.focus();
}
