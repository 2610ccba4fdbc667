// Keeps the reader's place in a list while it changes, and for when they come back to it. A place holds ids and
// numbers but no chat, so nothing that is erased can return with it.

const MAX_PLACES = 100;
/** The last place at each address. */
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

function rememberPlace(address, place) {
  places.delete(address);
  places.set(address, place);
  if (places.size > MAX_PLACES) places.delete(places.keys().next().value);
}

/** Keeps the order of a list that the reader is pointing at or has scrolled. Its new items go to the end. */
function inSteadyOrder(scroller, items, keyOf) {
  if (!scroller || !(scroller.scrollTop > 0 || scroller.querySelector(":hover, :focus"))) return items;
  const ranks = new Map([...scroller.querySelectorAll("[data-key]")].map((item, at) => [item.dataset.key, at]));
  return items.toSorted((a, b) => (ranks.get(keyOf(a)) ?? ranks.size) - (ranks.get(keyOf(b)) ?? ranks.size));
}
