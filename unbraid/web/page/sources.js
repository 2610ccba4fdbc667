// The page gets its chat either from the API or from a log that is embedded in it. Both sources return the API's
// JSON shapes. A `channel` is an object with an `origin` and a `channel`, or null for all channels.

/** A request that takes longer than this many milliseconds means that the daemon is frozen or out of reach. */
const PATIENCE = 20_000;

/** Any other error may pass, so the request is made again. */
const REFUSALS = [401, 403, 404, 409, 422];

class Unreachable extends Error {}

/** The server says that the request is wrong. */
class Refusal extends Error {
  constructor(status, detail) {
    super(detail);
    this.status = status;
  }
}

class Source {
  /** Returns a source whose requests end when the signal aborts. */
  until(signal) {
    return Object.assign(Object.create(this), {signal});
  }
}

class LiveSource extends Source {
  isLive = true;
  /** Daemons under different paths of one host each have their own token. */
  tokenKey = `unbraid-token${location.pathname.slice(1)}`;

  get token() { return /^[!-~]+$/.exec(localStorage.getItem(this.tokenKey) ?? "")?.[0]; }
  set token(token) { token ? localStorage.setItem(this.tokenKey, token) : localStorage.removeItem(this.tokenKey); }

  channels() { return this.get("channels"); }
  changes(channel, cursor) { return this.get("changes", {cursor}, channel); }
  message(number) { return this.get(`messages/${number}`); }
  messages(channel, range) { return this.get("messages", range, channel); }
  thread(number, range) { return this.get(`threads/${number}`, range); }
  threads(channel, range) { return this.get("threads", range, channel); }
  questions(channel, range) { return this.get("questions", range, channel); }
  search(channel, q, range) { return this.get("search", {q, ...range}, channel); }
  similar({text, number}) { return this.get("similar", {q: [...text].slice(0, 1000).join(""), before: number, limit: 4}); }
  stats(channel, by, since) { return this.get("stats", {by, since}, channel); }

  setParent(number, correction) { return this.request(`messages/${number}/parent`, "PUT", correction); }

  /** With no `mark`, the model judges the question again. */
  setMark(number, mark) { return this.request(`threads/${number}/status`, mark ? "PUT" : "DELETE", mark); }

  get(path, query = {}, channel = null) {
    const given = Object.entries({...query, origin: channel?.origin, channel: channel?.channel});
    return this.request(`${path}?${new URLSearchParams(given.filter(([, value]) => value != null))}`, "GET");
  }

  async request(path, method, body) {
    const {token, signal} = this, controller = new AbortController(), abort = () => controller.abort();
    const headers = {"Content-Type": "application/json", ...(token && {Authorization: `Bearer ${token}`})};
    const timer = setTimeout(abort, PATIENCE);
    signal?.throwIfAborted();
    signal?.addEventListener("abort", abort);
    try {
      const response = await fetch(`api/v1/${path}`, {method, headers, body: body && JSON.stringify(body), signal: controller.signal});
      const answer = await response.json();
      if (response.ok) return answer;
      throw REFUSALS.includes(response.status) ? new Refusal(response.status, String(answer.detail ?? "it was refused")) : new Unreachable();
    } catch (error) {
      throw error instanceof Refusal ? error : new Unreachable("Unbraid or its database does not answer");
    } finally {
      clearTimeout(timer);
      signal?.removeEventListener("abort", abort);
    }
  }
}

class FileSource extends Source {
  isLive = false;

  /** Each channel has all its `messages`, `threads`, `outcomes`, open `questions` and `stats`. */
  constructor(channels) {
    super();
    this.all = channels;
    for (const {messages, threads} of channels) {
      const byId = new Map(messages.map((each) => [each.id, each]));
      for (const each of threads) Object.assign(each, {question_message: byId.get(each.question), answer_message: byId.get(each.answer)});
    }
  }

  async channels() { return {channels: this.all, read_only: true}; }
  async changes() { return {messages: []}; }
  async similar() { return {threads: []}; }
  async stats(channel, by, since = "") { return {periods: this.of(channel).stats[by].filter(({end}) => end > since)}; }

  async message(number) {
    const found = this.all.map(({messages}) => messages.find((each) => each.number === Number(number))).find(Boolean);
    if (!found) throw new Refusal(404, `no message ${number}`);
    return found;
  }

  async messages(channel, {since, ...range}) {
    const {messages} = this.of(channel);
    if (since) range.after = (messages.find(({time}) => new Date(time) >= new Date(since))?.number ?? Infinity) - 1;
    return inRange(messages, range);
  }

  async thread(number, range) {
    const message = await this.message(number), {messages, threads, outcomes} = this.of(message);
    const isIts = ({thread}) => thread === message.thread;
    return {...threads.find(isIts), ...inRange(messages.filter(isIts), range), questions: outcomes};
  }

  async threads(channel, range) {
    return pageOf(this.of(channel).threads.filter((each) => each.is_conversation), (each) => each.last_number, range);
  }

  async questions(channel, {after = 0, limit}) {
    const later = this.of(channel).questions.filter(({question}) => question.number > after);
    return {questions: later.slice(0, limit), next: later[limit] && later[limit - 1].question.number};
  }

  async search(channel, q, range) {
    const words = q.toLowerCase().split(/\s+/), has = (text) => words.every((word) => text.includes(word));
    const hits = (channel ? [this.of(channel)] : this.all).flatMap(({messages, threads}) => {
      const latest = new Map(messages.filter((each) => isShown(each) && has(each.text.toLowerCase())).map((each) => [each.thread, each]));
      return threads.filter(({thread}) => latest.has(thread)).map((each) => ({...each, match: latest.get(each.thread)}));
    });
    return pageOf(hits, ({match}) => match.number, range);
  }

  of(channel) {
    return this.all.find((each) => isSameChannel(each, channel));
  }
}

function inRange(messages, {before = Infinity, after, limit}) {
  const rest = messages.filter(({number}) => (after == null ? number < before : number > after));
  const page = after == null ? rest.slice(-limit) : rest.slice(0, limit);
  return {messages: page, next: rest[limit] && page.at(after == null ? 0 : -1).number};
}

function pageOf(threads, numberOf, {before, limit}) {
  const rest = threads.filter((each) => numberOf(each) < (before ?? Infinity)).sort((a, b) => numberOf(b) - numberOf(a));
  return {threads: rest.slice(0, limit), next: rest[limit] && numberOf(rest[limit - 1])};
}

function isSameChannel(one, other) {
  return one.origin === other?.origin && one.channel === other.channel;
}
