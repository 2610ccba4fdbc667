// Describes the whole page from its state: the header, the view, the side lists and the notice.

const TABS = {chat: "Chat", threads: "Threads", questions: "Waiting", stats: "Statistics"};
/** A date is taken as typed once no key has been pressed for this many milliseconds. */
const TYPING_PAUSE = 800;

function layout() {
  if (state.needsToken) return signInForm();
  const {view} = state, side = view?.channel && isSameChannel(view.channel, state.side?.channel) ? state.side : null;
  return [header(view), view?.channel && tabs(view, side), h("main", {}, view && content(view), notice()), view?.channel && sideLists(view, side)];
}

function header(view) {
  const channel = view?.channel;
  return h("header", {class: view?.route.thread && "in-thread"},
    h("a.home", {href: channel ? view.href() : "#", "aria-label": "Unbraid: the latest messages"}, h("i.logo", {}), h("b", {}, "Unbraid")),
    state.channels.length > 0 && channelMenu(channel),
    h("span", {id: "status", role: "status", class: state.isConnected ? "c2" : "c6"},
      source.isLive && state.isConnected != null && (state.isConnected ? "● Live" : "○ Not connected")),
    state.canWrite && corrections.all.length > 0 && h("button", {title: "Undo your last correction", onclick: () => undo()}, "Undo"),
    source.token && h("button", {onclick: signOut}, "Sign out"),
    channel && h("div.find", {},
      h("form", {role: "search", onsubmit: search}, h("input", {id: "words", type: "search", placeholder: "Search", "aria-label": "Search", maxlength: 500})),
      h("input", {id: "day", type: "date", "aria-label": "Go to a day", min: "1970-01-01", max: "2999-12-31", oninput: goToDay})));
}

function channelMenu(current) {
  const {channels} = state, onfocus = () => listChannels(source).then(draw, () => {});
  return memo("select", "channels", [channels, current], () => {
    const byTitle = Map.groupBy(channels, ({title}) => title);
    return h("select", {id: "channel", "aria-label": "Channel", value: current ? addressOf(current) : "", onfocus, onchange: ({target}) => goTo(target.value)},
      !current && h("option", {value: "", disabled: true}, "Choose a channel"),
      channels.map((each) => h("option", {key: addressOf(each), value: addressOf(each)},
        byTitle.get(each.title).length > 1 ? `${each.title} (${each.origin})` : each.title)));
  });
}

function search(event) {
  event.preventDefault();
  const q = event.target.elements.words.value.trim(), {view} = state;
  goTo(view.href(q ? {q, all: view.route.all} : {}));
}

function goToDay({target}) {
  clearTimeout(target.timer);
  target.timer = setTimeout(() => target.value && target.checkValidity() && goTo(state.view.href({day: target.value})), TYPING_PAUSE);
}

function tabs(view, side) {
  const {lastChannel} = state, returns = view.tab !== "chat" || view.route.thread;
  const chat = returns && lastChannel && isSameChannel(view.channel, lastChannel) ? lastChannel.address : view.href();
  return h("nav", {id: "tabs", "aria-label": "Views"}, Object.entries(TABS).map(([name, label]) => h("a", {
    href: name === "chat" ? chat : view.href({view: name}), "data-returns": name === "chat" && Boolean(returns), "aria-current": view.tab === name && "page",
  }, label, name === "questions" && waitingCount(side))));
}

function waitingCount(side) {
  return side?.open.questions.length > 0 && [" ", h("span.count", {}, side.open.questions.length, side.open.next && "+")];
}

function content(view) {
  const reachesEnd = view.isTranscript && !view.hasLater && !state.fixing;
  const isAwayFromLatest = view instanceof ChannelView && !state.fixing && (view.hasLater || state.isScrolledUp);
  return [
    view.heading(),
    h("div.scroller", {
      id: "scroller", key: state.shown.view ? state.shown.id : "loading", tabindex: view.isTranscript ? -1 : 0, role: "region", "aria-label": "Content", onscroll: onScroll,
      class: [view.isTranscript && "transcript", reachesEnd && "reaches-end", state.fixing && "fixing"], onclick: onRowClick,
    }, view.body()),
    isAwayFromLatest && h("div.floating", {}, h("button", {id: "latest", onclick: () => goTo(view.href())}, "↓ Latest")),
  ];
}

function notice() {
  const {fixing} = state, {text, buttons} = fixing ? {
    text: ["What does “", h("bdi", {}, shorten(fixing.text, 40)), "” answer? Pick an earlier message, here or in any thread."],
    buttons: [["None: it starts a thread", () => chooseParent(null)], ["Cancel", stopFixing]],
  } : state.notice ?? {};
  return h("div", {id: "notice", role: "status"},
    text && [h("span", {}, text), buttons.map(([label, act]) => h("button", {key: label, onclick: () => act()}, label))]);
}

function sideLists(view, side) {
  const list = (id, title, cards, ifEmpty) => h("section", {id},
    h("h2", {}, title),
    h("div.scroller", {key: addressOf(view.channel)}, h("ol.cards", {}, cards), side && !cards.length && h("p.empty", {}, ifEmpty)));
  const threads = inSteadyOrder(document.querySelector("#threads .scroller"), side?.threads ?? [], threadKey);
  const older = h("a.url", {href: view.href({view: "questions", days: 99999})}, "Older questions");
  return h("aside", {"aria-label": "Threads and questions"},
    view.tab !== "threads" && list("threads", "Active threads", threads.map((each) => threadCard(each)), "None yet."),
    view.tab !== "questions" && list("open", ["Waiting for an answer", waitingCount(side)], side?.open.questions.map((each) => questionCard(each)) ?? [],
      side?.open.has_older ? ["Nobody has asked lately. ", older, " are open."] : "Nobody is waiting."),
    h("div.legend", {},
      h("p", {}, h("i.dot.first", {}), " starts a thread ", h("i.dot", {}), " reply ", h("i.dot.provisional", {}), " may still change"),
      h("p", {}, h("kbd", {}, "↑"), h("kbd", {}, "↓"), " move ", h("kbd", {}, "Enter"), " open ",
        state.canWrite && [h("kbd", {}, "f"), " fix ", h("kbd", {}, "u"), " undo "], h("kbd", {}, "/"), " search")));
}

function signInForm() {
  return h("main.sign-in", {}, h("form.guide", {onsubmit: signIn},
    h("h1", {}, "Sign in to Unbraid"),
    h("label", {}, "Enter this server's token.", h("input", {id: "token", type: "password", required: true, autocomplete: "current-password"})),
    h("p.c6", {role: "alert"}, state.tokenProblem),
    h("button", {}, "Sign in")));
}

function signIn(event) {
  event.preventDefault();
  const token = event.target.elements.token.value.trim();
  source.token = token;
  state.tokenProblem = source.token ? null : "A token has only ASCII letters, digits and signs, with no spaces.";
  if (source.token) navigate();
  else draw();
}

/** Loading the page anew drops all that it holds. Other tabs are refused at their next request. */
function signOut() {
  source.token = null;
  corrections.all = [];
  location.reload();
}
