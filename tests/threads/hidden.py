"""A database with one channel to show, and two others of which nothing may show."""

from msgspec.structs import replace

from tests.threads.shed import SHED, linked

#: Every word of the hidden channels that is not also in the shown one has this in it.
SECRET = "zanzibar"
_HIDDEN = [
    (f"{SECRET}1", f"why do my mugs have pinholes in {SECRET}?", None),
    (f"{SECRET}2", f"fire the {SECRET} bisque hotter", 0),
    (f"{SECRET}1", "thanks, firing them again", 1),
    (f"{SECRET}3", f"does anyone know why the {SECRET} kiln trips the breaker?", None),
]
#: The shown channel's messages have the numbers from 1, and these come after them.
HIDDEN_NUMBERS = range(len(SHED) + 1, len(SHED) + 1 + 2 * len(_HIDDEN))
SHOWN = ["--channel", "#help", "--origin", "irc"]


def add_shown(store):
    store.add([replace(each, reason=f"{SECRET} reason") for each in linked(SHED, origin="irc")])


def add_hidden(store):
    """One hidden channel has the shown one's origin, and the other has its name."""
    store.add(linked(_HIDDEN, f"#{SECRET}", origin="irc") + linked(_HIDDEN, origin=SECRET))
