// The URL decides what the page shows: #origin=…&channel=…, with one of thread, at, day or q.

const PAGE_SIZE = 200;
/** The most messages of a channel that the page keeps, however long it stays open. */
const MAX_MESSAGES = 600;

const log = JSON.parse($("#log").textContent);
const source = log ? new FileSource(log) : new LiveSource(askForToken);
const clock = new Clock(log ? "UTC" : undefined), palette = new Palette(), scroller = $("#scroller");
const transcript = new Transcript($("#rows"), clock, palette, ({number}) => href({thread: number}));

let channels = [], channelKey = null, route = {}, currentLoad = new AbortController();
/** Whether the transcript reaches the end of its channel or thread, so that new messages are appended. */
let reachesEnd = false;
/** Whether links and marks can be changed, which they cannot in a file or on a read-only server. */
let canWrite = false;
/** The message whose parent is being chosen. */
let fixing = null;
/** Live updates are held back while a page is being fetched, since they may be newer than that page. */
let updates = new Map(), fetching = 0;
/** The questions of the thread that is shown, and the time from which open ones are listed. */
let questions = [], openSince = null;
let asideIsStale = false, login = null, hits = [], nextHits = null;

function href(parts = {}, at = channelKey) {
  return `#${new URLSearchParams({origin: at.origin, channel: at.channel, ...parts})}`;
}

async function navigate() {
  currentLoad.abort();
  const {signal} = (currentLoad = new AbortController());
  try {
    await show(signal);
  } catch (error) {
    if (signal.aborted) return;
    if (!(error instanceof Unreachable)) {
      $("#status").textContent = "";
      throw error;
    }
    showConnected(false);
    setTimeout(() => signal.aborted || attempt(navigate), 1000);
  }
}

async function show(signal) {
  if (!fixing) $("#notice").hidden = true;
  route = Object.fromEntries(new URLSearchParams(location.hash.slice(1)));
  updates = new Map();
  if (!channels.some((each) => isSameChannel(each, route))) await listChannels();
  const thread = route.thread && await fetchThread(Number(route.thread));
  const chosen = channels.find((each) => isSameChannel(each, thread || route)) ?? channels[0];
  if (signal.aborted) return;
  if (!chosen) {
    showEmpty("No messages yet. They will appear here as they arrive.");
    return setTimeout(() => signal.aborted || attempt(navigate), 1000);
  }
  if (channelKey && !isSameChannel(chosen, channelKey)) openSince = null;
  channelKey = {origin: chosen.origin, channel: chosen.channel};
  $("#channel").value = $("#home").href = href();
  document.title = `${thread ? thread.title : chosen.title} · Unbraid`;
  const cursor = await (thread ? showThread(thread) : route.q ? showHits(signal) : showChannel(signal));
  if (signal.aborted) return;
  showPane("chat");
  source.follow(channelKey, cursor, signal, queueUpdates, showConnected);
  await drawAside();
}

/** Fetches the thread in the URL, from its start to at least the message numbered `last`. */
async function fetchThread(last) {
  const number = Number(route.thread), thread = await source.thread(number, {limit: MAX_MESSAGES});
  let page = thread.messages;
  while (page.length === MAX_MESSAGES && page.at(-1).number <= last) {
    const more = await source.thread(number, {after: page.at(-1).number, limit: MAX_MESSAGES});
    thread.messages = [...thread.messages, ...(page = more.messages)];
    thread.questions &&= [...thread.questions, ...more.questions];
  }
  questions = thread.questions ?? [];
  return {...thread, reachesEnd: page.length < MAX_MESSAGES};
}

async function listChannels() {
  const listed = await source.channels();
  channels = listed.channels;
  canWrite = source.isLive && !listed.read_only;
  document.body.classList.toggle("read-only", !canWrite);
  const isAmbiguous = (one) => channels.some((other) => other !== one && other.title === one.title);
  const name = (each) => (channels.length < 200 && isAmbiguous(each) ? `${each.title} (${each.origin})` : each.title);
  refill($("#channel"), channels.map((each) => element("option", {value: href({}, each)}, name(each))));
  if (channelKey) $("#channel").value = href();
}

function reset(heading, messages = []) {
  document.body.classList.toggle("thread-view", Boolean(route.thread));
  $("#heading").hidden = !heading;
  $("#heading").replaceChildren(...(heading ?? []));
  $("#words").value = route.q ?? "";
  $("#day").value = route.day ?? "";
  $("#hits").replaceChildren();
  $("#empty").hidden = $("#earlier").hidden = $("#later").hidden = true;
  transcript.messages = messages;
}

function heading(back, title, summary) {
  return [element("a", {href: back}, "← Channel"), element("div", {}, element("h1", {}, element("bdi", {}, title)), element("small", {}, summary))];
}

async function showChannel(signal) {
  const range = route.at ? {after: route.at - 1} : route.day ? {since: clock.midnight(route.day)} : null;
  const after = range && await source.messages(channelKey, {...range, limit: PAGE_SIZE});
  const before = await source.messages(channelKey, {before: after?.messages[0]?.number, limit: PAGE_SIZE});
  if (signal.aborted) return;
  reset(null, [...before.messages, ...(after?.messages ?? [])]);
  $("#earlier").hidden = before.messages.length < PAGE_SIZE;
  reachesEnd = !after || after.messages.length < PAGE_SIZE;
  draw();
  const first = transcript.rows.get(after?.messages[0]?.number);
  if (first) (first.date ?? first.item).scrollIntoView({block: route.at ? "center" : "start"});
  else scroller.scrollTop = scroller.scrollHeight;
  if (first && route.at) focusRow(first.item);
  return (after ?? before).cursor;
}

function showThread(thread) {
  const from = Number(route.thread), hadFocus = $("#rows").contains(document.activeElement);
  reset(heading(href({at: from}), thread.title, summaryOf(thread, clock)), thread.messages);
  reachesEnd = thread.reachesEnd;
  draw();
  scroller.scrollTop = 0;
  const row = transcript.rows.get(from)?.item;
  if (hadFocus && row) focusRow(row);
  else row?.scrollIntoView({block: "nearest"});
  return thread.cursor;
}

async function showHits(signal, before) {
  const {threads, next} = await source.search(channelKey, route.q, before);
  if (signal.aborted) return;
  if (!before) reset(heading(href(), `Threads with “${route.q}”`, "The latest first"));
  if (!before) scroller.scrollTop = 0;
  hits = [...(before ? hits : []), ...threads];
  reachesEnd = !(nextHits = next);
  $("#hits").append(...threads.map((each) => card(palette.of(each.thread), href({thread: each.match.number}),
    each, each.title, summaryOf(each, clock), quotation(each.match.text, route.q))));
  if (!$("#hits").children.length) showEmpty("No message has all of those words.");
  draw();
}

function showEmpty(text) {
  Object.assign($("#empty"), {hidden: false, textContent: text});
}

function draw() {
  transcript.draw(Number(route.at), fixing?.number);
  if (route.thread && canWrite) drawMarks(transcript, questions, (at) => href({at}), (...mark) => attempt(() => setMark(...mark)));
  Object.assign($("#later"), {hidden: reachesEnd, textContent: route.q ? "Older threads" : "Later messages"});
  if (!$("#rows [tabindex='0']") && $("#rows .row:not(.system)")) [...$("#rows").querySelectorAll(".row:not(.system)")].at(-1).tabIndex = 0;
  showLatestButton();
}

/** Redraws without moving what the reader is looking at, even if rows above it are added or removed. */
function drawInPlace() {
  const top = scroller.getBoundingClientRect().top, kept = new Set(transcript.messages.map((each) => each.number));
  const anchor = [...transcript.rows].find(([number, {item}]) => kept.has(number) && item.getBoundingClientRect().top >= top)?.[1].item;
  const was = anchor?.offsetTop;
  draw();
  if (anchor) scroller.scrollTop += anchor.offsetTop - was;
}

function isAtBottom() {
  return scroller.scrollHeight - scroller.scrollTop - scroller.clientHeight < 40;
}

function showLatestButton() {
  $("#latest").hidden = Boolean(route.thread || route.q || fixing) || (reachesEnd && isAtBottom());
}

async function showEarlier() {
  const {signal} = currentLoad, {messages} = await source.messages(channelKey, {before: transcript.messages[0].number, limit: PAGE_SIZE});
  if (signal.aborted) return;
  reachesEnd &&= transcript.messages.length + messages.length <= MAX_MESSAGES;
  transcript.merge(messages, MAX_MESSAGES);
  drawInPlace();
  $("#earlier").hidden = messages.length < PAGE_SIZE;
}

async function showLater() {
  const {signal} = currentLoad;
  if (route.q) return showHits(signal, nextHits);
  const range = {after: transcript.messages.at(-1).number, limit: PAGE_SIZE};
  const {messages, questions: more = []} = await (route.thread ? source.thread(Number(route.thread), range) : source.messages(channelKey, range));
  if (signal.aborted) return;
  reachesEnd = messages.length < PAGE_SIZE;
  questions = [...questions, ...more];
  if (!route.thread && transcript.messages.length + messages.length > MAX_MESSAGES) $("#earlier").hidden = false;
  transcript.merge(messages, route.thread ? Infinity : -MAX_MESSAGES);
  drawInPlace();
}

// Live updates.

function queueUpdates(messages) {
  if (!updates.size) setTimeout(() => attempt(drawUpdates), 80);
  for (const each of messages) updates.set(each.number, each);
  asideIsStale = true;
}

async function withUpdatesHeld(act) {
  fetching++;
  try {
    await act();
  } finally {
    fetching--;
  }
}

async function drawUpdates() {
  if (fetching) return void setTimeout(() => attempt(drawUpdates), 80);
  const messages = [...updates.values()], shown = transcript.messages, follows = isAtBottom() && !fixing;
  updates = new Map();
  if (!messages.length) return;
  if (route.q) {  // search again if a quoted message was edited or erased
    const texts = new Map(messages.map((each) => [each.number, each.text]));
    return hits.some(({match}) => (texts.get(match.number) ?? match.text) !== match.text) && navigate();
  }
  if (route.thread) {  // a message may have joined or left the thread, so fetch the thread again
    if (!messages.some((each) => transcript.rows.has(each.number) || each.thread === shown[0]?.thread)) return;
    const {signal} = currentLoad, thread = await fetchThread(shown.at(-1).number).catch(() => null);
    if (signal.aborted) return;
    if (!thread) return navigate();
    reset(heading(href({at: route.thread}), thread.title, summaryOf(thread, clock)), thread.messages);
    reachesEnd = thread.reachesEnd;
  } else {
    const first = shown[0]?.number ?? 0, last = shown.at(-1)?.number ?? 0;
    const added = reachesEnd ? messages.filter((each) => each.number > last) : [];
    if (shown.length + added.length > MAX_MESSAGES) {
      if (follows) $("#earlier").hidden = false;
      else reachesEnd = false;
    }
    transcript.merge([...messages.filter((each) => each.number >= first && each.number <= last), ...added], follows ? -MAX_MESSAGES : MAX_MESSAGES);
  }
  if (follows && reachesEnd) {
    draw();
    scroller.scrollTop = scroller.scrollHeight;
  } else drawInPlace();
}

async function drawAside() {
  asideIsStale = false;
  const {signal} = currentLoad, [{threads}, open] = await Promise.all([source.threads(channelKey), source.questions(channelKey, openSince)]);
  if (signal.aborted) return;
  const cardOf = (each, ...rest) => card(palette.of(each.thread), href({thread: each.number}), each, ...rest);
  const context = transcript.messages.at(-1)?.time;
  refill($("#threads ol"), threads.slice(0, 100).map((each) => cardOf(each, each.title, summaryOf(each, clock, context))));
  refill($("#open ol"), open.questions.toSorted((a, b) => a.has_left - b.has_left).map((each) => cardOf({...each, number: each.question.number}, each.title,
    `${each.question.speaker}${each.has_left ? " (has left)" : ""} · ${clock.when(each.question.time, context)}`)));
  for (const count of document.querySelectorAll(".count")) count.textContent = open.questions.length ? `${open.questions.length}${open.next ? "+" : ""}` : "";
  // Each press of the button doubles the period.
  const doubled = () => new Date(Math.max(2 * new Date(open.since) - new Date(context ?? Date.now()), -864e5)).toISOString();
  Object.assign($("#older"), {hidden: !open.has_older, onclick: () => attempt(() => ((openSince = doubled()), drawAside()))});
}

/** Waits ten times as long as the last refresh took, so that many open pages cannot overload the daemon. */
async function keepAsideFresh() {
  const started = performance.now();
  if (asideIsStale && !document.hidden) await drawAside().catch(() => (asideIsStale = true));
  setTimeout(keepAsideFresh, Math.min(Math.max(10 * (performance.now() - started), 700), 10000));
}

function showConnected(isConnected) {
  Object.assign($("#status"), isConnected ? {className: "c2", textContent: "● Live"} : {className: "c6", textContent: "○ Reconnecting…"});
}

// Corrections. Moving, splitting and merging are all a change of one message's parent.

function startFixing(message) {
  fixing = message;
  notify(`What does “${message.text.slice(0, 40)}${message.text[40] ? "…" : ""}” answer? Pick an earlier message, here or in any thread.`,
    ["None: it starts a thread", () => setParent(message, null)], ["Cancel", stopFixing]);
  if (route.thread) location.hash = href({at: message.number});
  else draw();
}

function stopFixing() {
  fixing = null;
  $("#notice").hidden = true;
  draw();
}

async function setParent(message, parent, isUndoing = false) {
  const {changed} = await source.setParent(message.number, parent);
  stopFixing();
  const canUndo = !isUndoing && (message.parent == null || message.parent_number != null);
  const undo = canUndo && ["Put it back", () => setParent(message, message.parent_number, true)];
  notify(isUndoing ? "It is back where it was, and now counts as corrected." : `Corrected ${plural(changed, "message")}.`, ...(undo ? [undo] : []), ["Close", stopFixing]);
}

async function setMark(number, mark) {
  await source.setMark(number, mark);
  queueUpdates(transcript.messages.slice(0, 1));  // a mark changes no message, so the stream does not tell of it
}

function notify(text, ...buttons) {
  $("#notice").hidden = false;
  $("#notice").replaceChildren(element("span", {}, text),
    ...buttons.map(([label, act]) => element("button", {onclick: () => attempt(act)}, label)));
}

async function attempt(act) {
  try {
    await act();
  } catch (error) {
    notify(`That did not work: ${error.message}.`,
      ["Try again", () => { stopFixing(); return act(); }],
      ["Back to the latest", () => { stopFixing(); goTo(channelKey ? href() : "#"); }]);
  }
}

function goTo(hash) {
  if (location.hash === hash) attempt(navigate);
  else location.hash = hash;
}

function askForToken() {
  return (login ??= new Promise((resolve) => {
    $("#refused").hidden = !localStorage.getItem("unbraid-token");
    $("#token").value = "";
    $("#login").showModal();
    $("#login").onclose = () => {
      login = null;
      resolve($("#token").value);
    };
  }));
}

// The mouse, touch and the keyboard.

function choose(row) {
  const message = transcript.get(Number(row.dataset.number));
  if (message.kind === "system") return;
  if (fixing) {
    const child = fixing;
    if (message.number < child.number) attempt(() => setParent(child, message.number));
  } else location.hash = href(route.thread ? {at: message.number} : {thread: message.number});
}

function focusRow(row) {
  if (!row) return;
  for (const other of $("#rows").querySelectorAll("[tabindex='0']")) other.tabIndex = -1;
  row.tabIndex = 0;
  row.focus();
}

function showPane(name) {
  document.body.dataset.pane = name;
  for (const tab of $("#tabs").children) tab.ariaPressed = tab.dataset.pane === name;
}

$("#rows").onclick = (event) => {
  const row = event.target.closest(".row");
  if (!row || event.ctrlKey || event.metaKey || event.target.closest(".marks") || !getSelection().isCollapsed) return;
  event.preventDefault();
  if (event.target.matches(".fix")) startFixing(transcript.get(Number(row.dataset.number)));
  else choose(row);
};
$("#rows").onmouseover = $("#rows").onmouseleave = (event) => {
  const thread = !route.thread && event.type === "mouseover" && event.target.closest(".row")?.dataset.thread;
  for (const {item, message} of transcript.rows.values()) item.classList.toggle("same-thread", message.thread === thread);
};
document.onkeydown = (event) => {
  if (event.ctrlKey || event.metaKey || event.altKey || $("#login").open) return;
  if (event.target.matches("input, select, .marks *")) return void (event.key === "Escape" && event.target.blur());
  const rows = [...$("#rows").querySelectorAll(".row:not(.system)")], row = event.target.closest(".row:not(.system)");
  const move = (step) => focusRow(row ? rows[rows.indexOf(row) + step] : rows.at(-1));
  const act = {
    ArrowUp: () => move(-1), k: () => move(-1), ArrowDown: () => move(1), j: () => move(1),
    Enter: row && (() => choose(row)),
    f: row && canWrite && (() => startFixing(transcript.get(Number(row.dataset.number)))),
    "/": () => $("#words").focus(),
    Escape: () => (fixing ? stopFixing() : goTo($("#heading:not([hidden]) a")?.hash ?? href())),
  }[event.key];
  if (!act) return;
  event.preventDefault();
  act();
};
$("#search").onsubmit = (event) => {
  event.preventDefault();
  const q = $("#words").value.trim();
  goTo(href(q ? {q} : {}));
};
$("#day").onchange = ({target}) => target.checkValidity() && goTo(href(target.value ? {day: target.value} : {}));
$("#channel").onchange = ({target}) => goTo(target.value);
$("#channel").onfocus = () => attempt(listChannels);
$("#tabs").onclick = ({target}) => showPane(target.closest("button").dataset.pane);
$("#earlier").onclick = () => attempt(() => withUpdatesHeld(showEarlier));
$("#later").onclick = () => attempt(() => withUpdatesHeld(showLater));
$("#latest").onclick = () => goTo(href());
scroller.onscroll = showLatestButton;
onresize = () => channelKey && draw();
onhashchange = () => attempt(navigate);

showPane("chat");
attempt(navigate);
keepAsideFresh();
