// The keyboard, and clicks and scrolls in the main list.

const SPOKEN_ROWS = ".row:not(.system, [inert])";

function messageAt(element) {
  const key = element.closest(SPOKEN_ROWS)?.dataset.key;
  return state.view?.messages?.find(({id}) => id === key);
}

/** A click on a message only selects text, unless a parent is being chosen. */
function onRowClick(event) {
  const message = messageAt(event.target);
  onFocus(event);  // Not every browser moves the focus at a tap.
  if (!(message?.number < state.fixing?.number) || !getSelection().isCollapsed) return;
  event.preventDefault();
  chooseParent(message.number);
}

function onScroll({target: scroller}) {
  const wasScrolledUp = state.isScrolledUp;
  state.isScrolledUp = distanceToEnd(scroller) > 40;
  if (state.isScrolledUp !== wasScrolledUp) draw();
  if (state.view.wantsMore(scroller)) state.visit.wake();
}

function onKey(event) {
  const {target} = event, {view, fixing, canWrite} = state;
  if (event.ctrlKey || event.metaKey || event.altKey || !view?.channel || state.needsToken) return;
  if (target.matches("input, select")) return void (event.key === "Escape" && target.blur());
  const message = messageAt(target), inSideList = target.closest("aside .scroller");
  const items = inSideList || !view.isTranscript ? ".card" : SPOKEN_ROWS;
  const move = (step) => {
    const all = [...(inSideList ?? mainScroller()).querySelectorAll(items)], at = all.indexOf(target.closest(items));
    const {top, bottom} = (inSideList ?? mainScroller()).getBoundingClientRect();
    const inView = () => all.filter((each) => each.getBoundingClientRect().bottom > top && each.getBoundingClientRect().top < bottom);
    (at < 0 ? inView().at(view.isTranscript ? -1 : 0) : all[at + step])?.focus();
  };
  const canMove = view.tab !== "stats" || inSideList, up = canMove && (() => move(-1)), down = canMove && (() => move(1));
  const choose = () => (fixing ? message.number < fixing.number && chooseParent(message.number) : goTo(view.linkOf(message)));
  const act = {
    ArrowUp: up, k: up, ArrowDown: down, j: down,
    Enter: target.matches(SPOKEN_ROWS) && choose,
    f: message && canWrite && (() => startFixing(message)),
    u: canWrite && (() => undo()),
    "/": () => document.querySelector("#words").focus(),
    Escape: onEscape,
  }[event.key];
  if (!act) return;
  event.preventDefault();
  act();
}

/** Cancels what is under way, or else goes back towards the channel. There it only lets new messages scroll in. */
function onEscape() {
  const back = document.querySelector("#heading [data-returns]") ?? document.querySelector("#tabs [data-returns]");
  if (state.saving) state.saving.abort();
  else if (state.fixing) stopFixing();
  else if (state.notice) closeNotice();
  else if (back) back.click();
  else mainScroller().focus({preventScroll: true});
}

/** Tab reaches one message and its buttons, which is the last one that had the focus. */
function onFocus({target}) {
  const message = target.closest && messageAt(target);
  if (!message || message.id === state.view.activeId) return;
  state.view.activeId = message.id;
  draw();
}

/** A link to the current address goes to its start again. */
function onLinkClick(event) {
  const link = event.target.closest("a[href^='#']");
  if (!link || event.defaultPrevented || event.ctrlKey || event.metaKey || event.shiftKey) return;
  event.preventDefault();
  goTo(link.getAttribute("href"), link.hasAttribute("data-returns"));
}
