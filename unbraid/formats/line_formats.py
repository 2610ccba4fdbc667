"""All line formats by name, in the order in which they are tried."""

from unbraid.formats.irc_formats import IRC_FORMATS

LINE_FORMATS = dict(IRC_FORMATS)
