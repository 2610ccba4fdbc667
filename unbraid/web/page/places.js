// Keeps the reader's place in a list while it changes, and for when they come back to it. A place holds ids and
// numbers but no chat, so nothing that is erased can return with it.

const MAX_PLACES = 100;
/** The last place at each address, and in each entry of the history, by its id. */
const places = new Map();

/** A place has the first few items in view, each with its distance from the top. */
function placeIn(scroller) {
  const {scrollTop} = scroller, items = [...scroller.querySelectorAll("[data-key]")];
  const first = items.findIndex((item) => item.offsetTop + item.offsetHeight > scrollTop);
  const inView = first < 0 ? [] : items.slice(first, first + 5);
  return {
    anchors: inView.map((item) => [item.dataset.key, item.offsetTop - scrollTop]),
    number: Number(inView[0]?.dataset.number) || null,
    isAtTop: scrollTop === 0 && !scroller.matches(".transcript"),
    follows: follows(scroller),
  };
}

function returnTo(scroller, {anchors, isAtTop, follows}) {
  if (follows) scroller.scrollTop = scroller.scrollHeight;
  for (const [key, offset] of follows || isAtTop ? [] : anchors) {
    const item = scroller.querySelector(`[data-key="${CSS.escape(key)}"]`);
    if (!item) continue;
    // Setting the position stops a scroll that is under way, so it is left alone if nothing has moved.
    if (Math.abs(item.offsetTop - offset - scroller.scrollTop) >= 1) scroller.scrollTop = item.offsetTop - offset;
    return;
  }
}

/** Whether a list should move on to new messages. It does not while the reader selects text or uses the keyboard. */
function follows(scroller) {
  const selection = getSelection(), isSelecting = !selection.isCollapsed && scroller.contains(selection.anchorNode);
  return scroller.matches(".reaches-end") && distanceToEnd(scroller) < 40 && !isSelecting && !scroller.querySelector(":focus-visible");
}

function distanceToEnd({scrollHeight, scrollTop, clientHeight}) {
  return scrollHeight - scrollTop - clientHeight;
}

function rememberPlace(name, place) {
  places.delete(name);
  places.set(name, place);
  if (places.size > MAX_PLACES) places.delete(places.keys().next().value);
}

/** Returns a function that gives the focus to the next item, if the item that has it now has gone by then. */
function focusKeeper() {
  const item = document.activeElement?.closest("[data-key]"), neighbours = [item, item?.nextElementSibling, item?.previousElementSibling];
  return () => {
    const heir = document.activeElement === document.body && neighbours.find((each) => each?.isConnected);
    if (heir) (heir.querySelector(".card") ?? heir).focus({preventScroll: true});
  };
}

/** Keeps the order of a list that the reader is pointing at or has scrolled. Its new items go to the end. */
function inSteadyOrder(scroller, items, keyOf) {
  if (!scroller || !(scroller.scrollTop > 0 || scroller.querySelector(":hover, :focus"))) return items;
  const ranks = new Map([...scroller.querySelectorAll("[data-key]")].map((item, at) => [item.dataset.key, at]));
  return items.toSorted((a, b) => (ranks.get(keyOf(a)) ?? ranks.size) - (ranks.get(keyOf(b)) ?? ranks.size));
}
