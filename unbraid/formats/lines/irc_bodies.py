"""What follows the timestamp in an IRC log: speech, an action or an event.

Clients differ far more in their timestamps than in these, so all IRC formats share them. Events
are reworded for `unbraid.core.presence`. Many clients put a star before both events and actions, so
after a star, or with no mark at all, only a whole known wording counts as an event.
"""

from unbraid.formats.lines.format import body

_TEXT, _NOBODY = r"(?P<text>.*)", r"(?P<speaker>)"
_WORD = r"(?P<speaker>\S{1,200})"
#: A nick in a place where only its characters tell it from other words.
NICK = r"(?P<speaker>[~&@%+]?[\w\[\]\\`^{|}][\w\[\]\\`^{|}/.-]{0,99})"
#: Published logs often have the host blanked out.
_MASK = r"(?:\s?[(\[<][^\s@]{0,99}@\S{0,200} ?[)\]>]|![^\s@]{1,99}@\S{1,200})"
#: A mark may have a column of its own.
_GAP = r"(?:\s++[|│](?=\s))?+\s++"

_IN = r"(?:-{1,3}>\|?|={1,3}>|>>>?|[→⇒➡]|\|?Join\|?(?=\t)|\|Join\|)"
_OUT = r"(?:\|?<-{1,3}\|?|<={1,3}|<<<?|[←⇐⬅]|(?:Part|Quit)(?=\t)|\|(?:Part|Quit)\|)"
_KONVERSATION = r"(?:Nick|Mode|Topic|Kick|Names|Created|Notice|Error|Info)"
#: A notice from a server, a service or dircproxy, which may put the time after it.
_SERVER = (
    r"-(?:(?i:(?:Chan|Nick|Memo|Oper|Host|Bot|Sasl)Serv)|Global|dircproxy"
    r"|[\w-]{1,63}(?:\.[\w-]{1,63}){1,5})(?:[:(/!]\S{1,200})?-(?: \[[\d:]{4,8}\])?"
)
#: These marks never start an action. Eggdrop's `--- Tue Mar  4 2025` is a banner instead.
_MARK = (
    rf"(?:\*\*\*|-!-|{_IN}|{_OUT}|<->|↔|=!=|=-=|-:-|{_SERVER}"
    rf"|-{{2,3}}(?! \S+ \S+ +\d\d? \d{{4}}$)|={{2,3}}|{_KONVERSATION}(?=\t)|\|{_KONVERSATION}\|)"
)
_STAR = r"(?:\*{1,2}|-\*-|[•—])"
_LEAD = rf"(?:(?:{_MARK}|{_STAR}){_GAP})?"
#: The person whom an event is about. Some clients add an account and a real name to a join.
_WHO = rf"{_LEAD}{NICK}(?: \[\S{{1,99}}\] \(.{{0,99}}?\))?{_MASK}?\s++"
_PLACE = r"(?: (?:the|this) (?:channel|room|chat room|chat))?(?: [#&]\S*+)?"
_END = r"(?=\.?$|:\s| ?[(\[])"

#: The wordings that stay as they are, after a mark that no action has.
_KNOWN = (
    r"(?P<text>(?:\[\S*\]\s+|\(\S*\)\s+)?(?i:has (?:joined|left|quit)\b|is now known as "
    r"|was kicked |has kicked |(?:entered|left) the room|(?:has )?changed the topic|mode \("
    r"|sets (?:mode|ban) |(?:gives|removes) (?:channel|voice) ).*)"
)
_OTHER_EVENT = (
    r"(?:was kicked (?:by|from|off) |(?:has )?(?:change[sd]|sets?) (?:the )?(?:channel )?topic\b"
    r"(?::| to\b| (?:of|for|on) [#&]| from )|(?:sets?|changed) (?:the )?(?:channel )?modes?\b"
    r"(?::| ?[\[(+-]| [#&])|set [+-][a-zA-Z]|mode \([+-]|(?:sets|removes) (?:ban|quiet|exempt) on "
    r"|(?:sets|removes) invite (?:exempt )?on |(?:added to|\w+ from) (?:notify|ignore) list"
    r"|(?:is )?already in use\. |has offered .{1,300} bytes\)$|has requested to resume "
    r"|(?:sets|removes) (?:channel (?:limit|keyword)|user limit)|returned to [#&]"
    r"|(?:gives|removes|takes) (?:channel (?:half-)?op\w* \w+|voice) (?:to|from) \S+$"
    r"|invited \S+ (?:in)?to (?:the channel|[#&])|(?:has )?changed (?:their )?host\b)"
)
_ABOUT_NOBODY = (
    r"(?:Now talking (?:in|on) |Topic(?: for | is\b|:| set by | changed on )|The topic for "
    r"|Set by \S+ on |No topic |You(?: are| have| were|'re) |Your nick|Disconnected\b"
    r"|Attempting to rejoin |Rejoined channel |Retrieving [#&]|Connect(?:ing|ed|ion)\b|Looking up "
    r"|Net(?:split|join)\b|(?:Users|Names|Nicks) (?:on |in )?[#&]|Channel (?:[#&]|modes?\b|created)"
    r"|(?:Server)?[Mm]ode(?:/| change | is | [#&])|End of /|Loaded log from |Socket closed"
    r"|Received a CTCP |Last message repeated |[#&]\S++ (?:mode change |created on |:))"
)
#: What XChat, HexChat and mIRC report after a star. The last lines are HexChat's translations.
_CLIENT_SAYS = (
    r"(?:Cannot (?:join|send to) |Unable to (?:join|connect|resolve) |Connect retry |DCC [A-Z]{3}"
    r"|Notify(?::| list )|Received (?:a (?:malformed )?DCC |')|Offering (?:DCC |')|No such \w"
    r"|(?:No p|P)ing reply |Unknown (?:host|command)|Found your IP|MOTD |Nickname (?:is )?already "
    r"|Stopped previous connection|Authenticating via |Capabilities \w+:|You've |Dns resolv"
    r"|\[\S{1,99}\] (?:\(\S+@|End of WHOIS|idle \d|[~@%+]?#|[\w-]++\.\S++ :|(?i:real (?:host|user))"
    r"|is (?:away \(|logged in as |using a secure |connecting from |identified ))"
    r"|(?:(?:Sie sprechen|Du sprichst) jetzt in|Vous parlez maintenant sur|Unido a|Parla in"
    r"|A conversar em|Agora falando em|Теперь может вести беседу на|Rozmawiasz na|Pratar nu på"
    r"|(?:Das )?Thema für|(?:Le s|S)ujet de|Tema de|L'argomento di|Argomento per"
    r"|(?:O t|T)ópico(?: de| do| para)?|Тема канала|Топик для|Temat(?: dla)?|Ämne för) [#&]"
    r"|(?:Getrennt|Déconnecté|Desconectado|Disconnessi|Desligado|Соединение разорвано|Rozłączono"
    r"|Frånkopplad) \(|Sie sind jetzt als |Votre pseudonyme |Ahora es conocido como "
    r"|Il tuo soprannome |Agora és conhecido |Você mudou de apelido |Теперь вас зовут "
    r"|Jesteś teraz znany|Du är nu känd som )"
)
#: These events have no host mask to show what they are, or would not be known by their wording.
_JOINED = (
    "ist beigetreten|vient de rentrer|se ha unido|è entrato|entrou|был добавлен|dołączył/a"
    "|har gått in|liittyi"
)
_QUIT = (
    "has disconnected|hat die Verbindung getrennt|a quitté|se ha marchado|ha chiuso la connessione"
    "|si è disconnesso|saiu|desconectou-se|вышел|rozłączył/a się|har avslutat|lopetti"
)
_RENAMED = (
    "heißt jetzt|est maintenant connu sous le nom de|ahora es conocido como|è ora conosciuto come"
    "|mudou de apelido para|теперь известен как|jest znany teraz jako|är nu känd som"
)

SPEECH = (
    # Most lines are plain speech, so that is tried first.
    body("message", rf"<(?P<speaker>\w[^\s!>]{{0,98}}+)> (?!(?P=speaker) has )\s*{_TEXT}"),
    # The W3C's logger writes a join as if the person had said it.
    body(
        "system", r"<(?P<speaker>[^\s>]{1,99}+)> (?P=speaker) (?P<text>has (?:joined|left) #\S+)$"
    ),
    body("system", rf"<\*(?:\*\*|status)>\s*{_NOBODY}{_TEXT}"),  # a bouncer's own notes
    # Freenode put + or - before a text, to show whether its speaker had logged in.
    body("message", rf"<(?P<speaker>[^\s!>]{{1,99}}+)![ni]=\S{{1,200}}> [+-](?!\d){_TEXT}"),
    body(
        "message",
        r"<(?![-=<]{1,3}[\s|>])(?P<speaker>[^>!]{1,200}+(?=![^\s>@]{1,99}@)|[^>]{1,200}+(?=>))"
        rf"[^>]{{0,300}}>\s*{_TEXT}",
    ),
)

#: irclogs.ubuntu.com gives these lines no time. Until 2007, it wrote actions so too.
UBUNTU = (
    body("system", rf"===\s+{_NOBODY}(?P<text>(?:mode/|\.\.\[topic|Topic |Netsplit).*)"),
    body("system", rf"===\s+(?P<speaker>\S{{1,99}}(?:\] \S{{1,99}})?)\s+{_KNOWN}"),
    body("action", rf"(?<!\] )===\s+{_WORD}(?:\s+|$){_TEXT}"),
)

EVENTS = (
    # Clients that indent an action, as irssi does, never use a star for an event.
    body("action", rf"(?<=\S  )\* {_WORD}(?!{_MASK}| has quit [(\[])(?:\s+|$){_TEXT}"),
    body("system", rf"{_LEAD}Joins: {_WORD}\s*{_TEXT}", "has joined"),
    body("system", rf"{_LEAD}Parts: {_WORD}\s*{_TEXT}", "has left"),
    body("system", rf"{_LEAD}(?:Quits|Signoff): {_WORD}\s*{_TEXT}", "has quit"),
    body("system", rf"(?:Nick change:|\*) {NICK} (?:->|→) (?P<text>\S+)$", "is now known as"),
    body("system", rf"{_LEAD}{_NOBODY}(?P<text>{_ABOUT_NOBODY}.*)"),
    body("system", rf"{_STAR}{_GAP}{_NOBODY}(?P<text>{_CLIENT_SAYS}.*)"),
    # irssi shows a private message so: first one that was sent, then one that came.
    body("system", rf"{_NOBODY}(?P<text>\[(?:msg|notice|ctcp)\(\S{{1,200}}\)\] .*)"),
    body("message", rf"\[{NICK}\([^\s@]{{1,99}}@\S{{1,200}}\)\] {_TEXT}"),
    body(
        "system",
        rf"{_WHO}(?:(?:has )?(?:quit(?: from)? (?i:IRC)|left (?i:IRC\S*(?<![:.])|this server)"
        r"|signed off)|left the room(?= \(quit)|got netsplit|got lost in the net-split)"
        rf"{_END}[.:]?\s*{_TEXT}",
        "has quit",
    ),
    body("system", rf"\|<--{_GAP}{NICK} has left \S+\s*{_TEXT}", "has quit"),  # ChatZilla
    body(
        "system",
        rf"{_LEAD}\S{{1,99}} (?:has )?kicked {NICK} (?P<text>from (?:[#&]|the channel).*)",
        "was kicked",
    ),
    body("system", rf"(?:{_MARK}|\*(?=\t)){_GAP}{_WORD}\s+(?={_MASK}\s+has ){_KNOWN}"),
    body(
        "system",
        rf"{_WHO}(?:has )?(?:joined|entered(?= the room))(?={_PLACE}{_END})\s*{_TEXT}",
        "has joined",
    ),
    body("system", rf"{_WHO}(?:has )?(?:left|parted)(?={_PLACE}{_END})\s*{_TEXT}", "has left"),
    body("system", rf"{_WHO}(?:has )?[Qq]uit{_END}\s*{_TEXT}", "has quit"),
    body(
        "system", rf"{_WHO}(?:has been )?kicked (?P<text>from (?:[#&]|the channel).*)", "was kicked"
    ),
    body(
        "system",
        rf"{_WHO}(?:is now known as|(?:has )?changed (?:their )?nick(?:name)? to) "
        r"(?P<text>[^\s.]+)(?:\.?$| \(\S+@)",
        "is now known as",
    ),
    body("system", rf"{_WHO}has been kicked (?P<text>by \S+(?: \(.*)?)$", "was kicked"),
    body("system", rf"{_WHO}(?<=\) )(?:{_JOINED})\.?(?P<text>)$", "has joined"),
    body("system", rf"{_WHO}(?:{_QUIT}) (?P<text>\(.*\))\.?$", "has quit"),
    body("system", rf"{_WHO}(?:{_RENAMED}) (?P<text>[^\s.]+)$", "is now known as"),
    body("system", rf"{_WHO}(?P<text>{_OTHER_EVENT}.*)"),
    # In another language, an arrow or a host mask still shows an event.
    body("system", rf"{_MARK}{_GAP}{_WORD}\s+{_KNOWN}"),
    body("system", rf"{_IN}{_GAP}{NICK}{_MASK}\s*{_TEXT}", "has joined"),
    body("system", rf"{_OUT}{_GAP}{NICK}{_MASK}\s*{_TEXT}", "has left"),
    body("system", rf"{_LEAD}{NICK}(?=\s?[(\[<]){_MASK}\s+{_TEXT}"),
    body("system", rf"(?:-->|<--)\t{_WORD}\s*{_TEXT}"),
    body("system", rf"{_MARK}{_GAP}{_NOBODY}{_TEXT}"),
)

ACTIONS_AND_NOTICES = (
    body("action", rf"• {NICK}: {_TEXT}"),
    body("action", rf"(?:{_STAR}|Action:){_GAP}{_WORD}(?:\s+|$){_TEXT}"),
    body("action", rf"\[(?P<speaker>[^\s!]{{1,99}})!\S{{1,200}}\] ACTION\s*{_TEXT}"),
    body("message", rf"-(?!-)(?P<speaker>[^\s:!]{{1,200}})(?:[:(/!]\S{{1,200}})?-\s+{_TEXT}"),
    body("message", rf"\((?P<speaker>[^\s/]{{1,200}})/#\S{{1,200}}\)\s+{_TEXT}"),
)
