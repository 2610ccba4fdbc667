// Turns times, numbers and chat into what is shown.

const MINUTE = 60_000, HOUR = 60 * MINUTE, DAY = 24 * HOUR;
const NUMBERS = new Intl.NumberFormat();
const CODE_OR_URL = /(```[^]+?```|`[^`\n]+`|https?:\/\/[\p{L}\p{N}[][^\s<>"`\p{C}]{1,2000})/iu;
/** Any other word on a block's first line may be part of the code. */
const FENCE_EDGES = /^(?:bash|sh|shell|c|cpp|css|diff|html|java|js|javascript|json|py|python|rust|sql|toml|ts|xml|yaml)?\n(?=[^])|\n$/g;
const UNSPACED = /[\p{sc=Han}\p{sc=Hiragana}\p{sc=Katakana}\p{sc=Thai}\p{sc=Hangul}]/u;

function plural(number, noun) {
  return `${NUMBERS.format(number)} ${noun}${number === 1 ? "" : "s"}`;
}

function duration(milliseconds) {
  const units = [[365 * DAY, "year"], [30 * DAY, "month"], [DAY, "day"], [HOUR, "hour"], [MINUTE, "minute"]];
  const [size, unit] = units.find(([each]) => milliseconds >= (each === MINUTE ? 1 : 2) * each) ?? [];
  return unit ? plural(Math.floor(milliseconds / size), unit) : "under a minute";
}

/** A log with no date is dated 1970, so that year is not shown. */
function isUndated(iso) {
  return iso < "1971";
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
  day(iso) { return isUndated(iso) ? "" : this.days.format(new Date(iso)); }
  midnight(day) { return new Date(`${day}T00:00${this.zone ? "Z" : ""}`).toJSON(); }

  /** Formats a time, and adds its date unless that is today. */
  when(iso) {
    const date = this.dates.format(new Date(iso));
    return isUndated(iso) || date === this.dates.format(Date.now()) ? this.time(iso) : `${date}, ${this.time(iso)}`;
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
  }

  /** Returns a thread's colour without reserving it, so that the threads in view keep distinct colours. */
  of(thread) {
    return `c${this.byThread.get(thread) ?? [...thread].reduce((sum, letter) => sum + letter.codePointAt(0), 0) % 8}`;
  }
}

/** Shows code in monospace, makes links of http and https addresses, and marks the words of a query. */
function richText(text, query) {
  const pattern = wordsPattern(query);
  return text.split(CODE_OR_URL).map((piece, at) => {
    if (at % 2 === 0) return marked(piece, pattern);
    if (piece.startsWith("```")) return h("code.block", {}, marked(piece.slice(3, -3).replace(FENCE_EDGES, ""), pattern));
    if (piece.startsWith("`")) return h("code", {}, marked(piece.slice(1, -1), pattern));
    const url = withoutPunctuation(piece);
    const link = h("a.url", {href: url, target: "_blank", rel: "noopener noreferrer nofollow"}, marked(url, pattern));
    return [link, piece.slice(url.length)];
  });
}

/** Removes what ends the sentence around an address: full stops and the like, and brackets that it has not opened. */
function withoutPunctuation(url) {
  const count = (sign) => url.split(sign).length, opener = {")": "(", "]": "["}[url.at(-1)];
  const isExtra = opener ? count(url.at(-1)) > count(opener) : /[.,;:!?'*]$/.test(url);
  return isExtra ? withoutPunctuation(url.slice(0, -1)) : url;
}

/** Returns an excerpt of the text around the first word of the query, with those words marked. */
function excerpt(text, query) {
  const pattern = wordsPattern(query), from = pattern ? text.search(pattern) - 80 : 0;
  const start = from > 0 ? Math.max(text.lastIndexOf(" ", from) + 1, from - 20) : 0, end = start + 240;
  return [start > 0 && "…", marked(text.slice(start, end), pattern), end < text.length && "…"];
}

function marked(text, pattern) {
  return pattern ? text.split(pattern).map((piece, at) => (at % 2 ? h("mark", {}, piece) : piece)) : text;
}

/** The server stems English words, so this matches a word's other endings too. */
function wordsPattern(query) {
  const words = query?.match(/[\p{L}\p{M}\p{N}]+/gu)?.map((word) => {
    if (UNSPACED.test(word)) return word;
    const stem = word.replace(/(?<=.{3})(?:ing|ed|ies|es|ly|[sey])$/i, "");
    const endings = stem.length > 4 ? "\\p{L}{0,6}" : `(?:${stem.at(-1)}?(?:ing|ed)|ies|es|ly|[sey])?`;
    return `(?<![\\p{L}\\p{N}])(?:${word}|${stem}${word.length > 2 ? endings : ""})(?![\\p{L}\\p{N}])`;
  });
  return words && new RegExp(`(${words.join("|")})`, "iu");
}

function shorten(text, length) {
  return text.length > length ? `${text.slice(0, length)}…` : text;
}

/** Writes a thread as Markdown, in which its chat stays plain text. */
function asMarkdown(thread, messages) {
  const escaped = (text) => text.replace(/[\p{Cc}\u2028\u2029]/gu, " ").replace(/[\\`*_{}[\]<>#|~$&@!]|:(?=\S)|(?<=www)\./gi, "\\$&");
  const line = (text) => escaped(text).replace(/^ +/, (spaces) => "\xa0".repeat(spaces.length)).replace(/^(\d+(?=[.)])|(?=[-+=:]))/, "$1\\");
  const said = ({speaker, text}) => `**${escaped(speaker.trim()) || "?"}**: ${text.trimEnd().split(/\r?\n/).map(line).join("\\\n  ")}`;
  const stamp = ({time}) => time.slice(isUndated(time) ? 11 : 0, 16).replace("T", " ");
  return [
    `# ${escaped(thread.title)}`,
    [escaped(thread.channel), plural(thread.size, "message"), thread.status, "times in UTC"].filter(Boolean).join(" · "),
    thread.answer_message && `The answer, from ${said(thread.answer_message)}`,
    messages.filter(isShown).map((each) => `- ${stamp(each)} ${said(each)}`).join("\n"),
  ].filter(Boolean).join("\n\n") + "\n";
}

function isShown({text, kind}) {
  return Boolean(text) && kind !== "system";
}
