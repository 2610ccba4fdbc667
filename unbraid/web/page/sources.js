// Where the page gets its chat: from the API, or from the log that is inside it.
// Both answer in the API's shapes. `place` is a channel: {origin, channel}.

class Unreachable extends Error {}

class LiveSource {
  isLive = true;

  /** `askForToken` returns a promise of the token. */
  constructor(askForToken) {
    this.askForToken = askForToken;
  }

  channels() { return this.json("channels"); }
  messages(place, range) { return this.json("messages", {...place, ...range}); }
  threads(place) { return this.json("threads", {...place, limit: 15}); }
  thread(number, range) { return this.json(`threads/${number}`, range); }
  questions(place) { return this.json("questions", place); }
  search(place, q, before) { return this.json("search", {...place, q, before}); }

  setParent(number, parent) {
    return this.json(`messages/${number}/parent`, {}, {method: "PUT", body: JSON.stringify({parent})});
  }

  /** Until `signal` aborts. It resumes where it left off, so a restart loses nothing. */
  async follow(place, cursor, signal, onMessages, onConnected) {
    while (!signal.aborted) {
      try {
        const response = await this.fetch("events", {...place, cursor}, {signal});
        const reader = response.body.pipeThrough(new TextDecoderStream()).getReader();
        onConnected(true);
        for (let rest = "", read; !(read = await reader.read()).done; ) {
          const events = (rest + read.value).split("\n\n");
          rest = events.pop();
          const parts = events.map((event) => /^id: (\S+)\ndata: (.*)$/s.exec(event)).filter(Boolean);
          if (parts.length) {
            cursor = parts.at(-1)[1];
            onMessages(parts.map((part) => JSON.parse(part[2])));
          }
        }
      } catch (error) {
        if (!signal.aborted) console.warn(error);
      }
      if (!signal.aborted) onConnected(false);
      await new Promise((resolve) => setTimeout(resolve, 1000));
    }
  }

  async json(...request) {
    return (await this.fetch(...request)).json();
  }

  async fetch(path, query = {}, options = {}) {
    const given = Object.entries(query).filter(([, value]) => value != null);
    for (;;) {
      const token = localStorage.getItem("unbraid-token");
      const headers = {"Content-Type": "application/json", ...(token && {Authorization: `Bearer ${token}`})};
      const response = await fetch(`api/v1/${path}?${new URLSearchParams(given)}`, {...options, headers})
        .catch(() => ({status: 503}));
      if (response.ok) return response;
      if (response.status >= 502) throw new Unreachable("Unbraid or its database does not answer");
      if (response.status === 409) location.replace(location.pathname);  // another database is behind this address
      if (response.status !== 401) throw new Error((await response.json()).detail);
      localStorage.setItem("unbraid-token", await this.askForToken());
    }
  }
}

class FileSource {
  isLive = false;

  /** Each channel has all its `messages`, `threads` and `questions`. */
  constructor(channels) {
    this.all = channels;
  }

  async channels() { return {channels: this.all}; }
  async questions(place) { return {questions: this.at(place).questions}; }
  async threads(place) { return {threads: this.at(place).threads.filter((each) => each.is_conversation)}; }
  follow() {}

  async messages(place, {before, after, since, limit}) {
    const {messages} = this.at(place);
    if (since) after = (messages.find((each) => new Date(each.time) >= new Date(since))?.number ?? Infinity) - 1;
    if (after != null) return {messages: messages.filter((each) => each.number > after).slice(0, limit)};
    return {messages: messages.filter((each) => each.number < (before ?? Infinity)).slice(-limit)};
  }

  async thread(number, {after = 0, limit}) {
    for (const {messages, threads} of this.all) {
      const name = messages.find((each) => each.number === number)?.thread;
      if (name == null) continue;
      const members = messages.filter((each) => each.thread === name && each.number > after);
      return {...threads.find((each) => each.thread === name), messages: members.slice(0, limit)};
    }
    throw new Error(`no message ${number}`);
  }

  async search(place, q) {
    const {messages, threads} = this.at(place), words = q.toLowerCase().split(/\s+/), latest = new Map();
    for (const each of messages) {
      const text = each.text.toLowerCase();
      if (each.kind !== "system" && words.every((word) => text.includes(word))) latest.set(each.thread, each);
    }
    const hits = threads.filter((each) => latest.has(each.thread)).map((each) => ({...each, match: latest.get(each.thread)}));
    return {threads: hits.sort((a, b) => b.match.number - a.match.number).slice(0, 500)};
  }

  at(place) {
    return this.all.find((each) => isAt(each, place));
  }
}

function isAt(one, other) {
  return one.origin === other.origin && one.channel === other.channel;
}
