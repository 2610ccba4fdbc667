"""IRC, with the IRCv3 extensions that give a message its time, its id and its parent."""
