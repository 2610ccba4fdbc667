// What a reader can do: correct a link, undo that, mark a question, and copy a thread.

const MAX_UNDO = 50;

/** This tab's corrections, as {number, from, to}, where the last two are the numbers of parents. They outlive a reload. */
const corrections = {
  key: `unbraid-undo${location.pathname}`,
  get all() { return source.isLive ? JSON.parse(sessionStorage.getItem(this.key) ?? "[]") : []; },
  set all(all) { sessionStorage.setItem(this.key, JSON.stringify(all.slice(-MAX_UNDO))); },
};

/** A notice never quotes chat, since it would outlast an erasure. Each button is a label and a function. */
function notify(text, ...buttons) {
  state.notice = text ? {text, buttons} : null;
  draw();
}

function closeNotice() {
  state.fixing = null;
  notify(null);
}

const CLOSE = ["Close", closeNotice];

/** Moving, splitting and merging are all a change of one message's parent. */
function startFixing(message) {
  if (state.saving) return;
  Object.assign(state, {fixing: message, fixingFrom: state.view.route.thread && state.shown.address});
  notify(null);
  if (state.fixingFrom) goTo(state.view.href({at: message.number}));
}

/** A parent is chosen in the channel, so a reader who came from a thread goes back to it. */
function stopFixing() {
  closeNotice();
  if (state.fixingFrom) goTo(state.fixingFrom, true);
}

function chooseParent(parent) {
  const {number, parent: oldParent, parent_number: from} = state.fixing;
  stopFixing();
  sendCorrection(number, {parent}, ({changed}) => {
    const canUndo = oldParent == null || from != null;  // A parent that is not stored cannot be named.
    if (canUndo) corrections.all = [...corrections.all, {number, from, to: parent}];
    notify(`Corrected ${plural(changed, "message")}.`, CLOSE);
  });
}

/** Unless it `overrides`, it leaves alone a link that somebody else has corrected since. */
function undo(overrides = false) {
  const last = corrections.all.at(-1), drop = () => (corrections.all = corrections.all.slice(0, -1));
  if (!last || state.saving) return;
  const correction = overrides ? {parent: last.from} : {parent: last.from, if_parent: last.to};
  sendCorrection(last.number, correction, () => {
    drop();
    notify(`Message ${last.number} is back where it was, and still counts as corrected.`, CLOSE);
  }, (error) => {
    if (error.status === 404) {
      drop();
      notify("That correction cannot be undone, since one of its messages has been deleted.", CLOSE);
    } else if (error.status === 409) {
      notify(`Somebody else has corrected message ${last.number} since you did.`,
        ["Keep theirs", () => { drop(); closeNotice(); }], ["Undo anyway", () => undo(true)]);
    } else showFailure(error, () => undo(overrides));
  });
}

/** Cancelling closes the connection, and the server commits no correction whose client has gone. */
async function sendCorrection(number, correction, onDone, onError = null) {
  const request = (state.saving = new AbortController());
  notify("Saving the correction…", ["Cancel", () => request.abort()]);
  try {
    onDone(await source.until(request.signal).setParent(number, correction));
  } catch (error) {
    if (request.signal.aborted) notify("The correction was cancelled.", CLOSE);
    else if (onError) onError(error);
    else showFailure(error, () => sendCorrection(number, correction, onDone));
  }
  state.saving = null;
  state.visit.wake();
}

/** With a null `mark`, the model judges the question again. The `earlier` mark is offered as a way back. */
async function setMark(number, mark, earlier = undefined) {
  try {
    await source.setMark(number, mark);
    notify(earlier !== undefined && `Message ${number} is marked.`, ["Take that back", () => setMark(number, earlier)], CLOSE);
    state.visit.wake();
  } catch (error) {
    showFailure(error, () => setMark(number, mark, earlier));
  }
}

/** A browser allows no copying on a plain HTTP page from another machine, so there it saves a file. */
async function copyThread(thread) {
  const read = async () => {
    const messages = [];
    for (let page; page?.length !== 0; messages.push(...page)) {
      ({messages: page} = await source.thread(thread.number, {after: messages.at(-1)?.number ?? 0, limit: 1000}));
    }
    return new Blob([asMarkdown(thread, messages)], {type: "text/plain"});
  };
  const markdown = read();
  try {
    // The clipboard is asked at once, while the click still counts, and is given the text when that is ready.
    const copying = navigator.clipboard?.write([new ClipboardItem({"text/plain": markdown})]);
    const isCopied = await copying?.then(() => true, () => false), blob = await markdown;
    if (!isCopied) saveFile(`thread-${thread.number}.md`, blob);
    notify(isCopied ? "The thread is copied." : "The browser does not allow copying here, so the thread is saved as a file.", CLOSE);
  } catch (error) {
    showFailure(error, () => copyThread(thread));
  }
}

function saveFile(download, blob) {
  const href = URL.createObjectURL(blob);
  Object.assign(document.createElement("a"), {href, download}).click();
  setTimeout(() => URL.revokeObjectURL(href), MINUTE);
}

function showFailure(error, tryAgain) {
  notify(`That did not work: ${error.message}.`, ["Try again", tryAgain], CLOSE);
}
