// The page gets its chat either from the API or from a log that is embedded in it.
// Both sources return the API's JSON shapes. A `channelKey` is {origin, channel}.

class Unreachable extends Error {}

class LiveSource {
  isLive = true;

  /** `askForToken` returns a promise of the token. */
  constructor(askForToken) {
    this.askForToken = askForToken;
  }

  channels() { return this.json("channels"); }
  messages(channelKey, range) { return this.json("messages", {...channelKey, ...range}); }
  threads(channelKey) { return this.json("threads", {...channelKey, limit: 15}); }
  thread(number, range) { return this.json(`threads/${number}`, range); }
  questions(channelKey, since) { return this.json("questions", {...channelKey, since}); }
  search(channelKey, q, before) { return this.json("search", {...channelKey, q, before}); }

  setParent(number, parent) {
    return this.json(`messages/${number}/parent`, {}, {method: "PUT", body: JSON.stringify({parent})});
  }

  /** With no `mark`, the model judges the question again. */
  setMark(number, mark) {
    return this.json(`threads/${number}/status`, {}, mark ? {method: "PUT", body: JSON.stringify(mark)} : {method: "DELETE"});
  }

  /** Streams changes until `signal` aborts. It reconnects from its cursor, so a daemon's restart loses nothing. */
  async follow(channelKey, cursor, signal, onMessages, onConnected) {
    while (!signal.aborted) {
      try {
        const response = await this.fetch("events", {...channelKey, cursor}, {signal});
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
      if (response.status === 409) location.replace(location.pathname);  // the server now has another database, so start again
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
  async questions(channelKey) { return {questions: this.at(channelKey).questions}; }
  async threads(channelKey) { return {threads: this.at(channelKey).threads.filter((each) => each.is_conversation)}; }
  follow() {}

  async messages(channelKey, {before, after, since, limit}) {
    const {messages} = this.at(channelKey);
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

  async search(channelKey, q) {
    const {messages, threads} = this.at(channelKey), words = q.toLowerCase().split(/\s+/), latest = new Map();
    for (const each of messages) {
      const text = each.text.toLowerCase();
      if (each.kind !== "system" && words.every((word) => text.includes(word))) latest.set(each.thread, each);
    }
    const hits = threads.filter((each) => latest.has(each.thread)).map((each) => ({...each, match: latest.get(each.thread)}));
    return {threads: hits.sort((a, b) => b.match.number - a.match.number).slice(0, 500)};
  }

  at(channelKey) {
    return this.all.find((each) => isSameChannel(each, channelKey));
  }
}

function isSameChannel(one, other) {
  return one.origin === other.origin && one.channel === other.channel;
}
