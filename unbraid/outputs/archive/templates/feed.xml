<?xml version="1.0" encoding="utf-8"?>
<feed xmlns="http://www.w3.org/2005/Atom">
<id>{{ id }}</id>
<title>{{ site.title }}</title>
<updated>{{ updated }}</updated>
<link href="{{ site.link(addresses.HOME) }}"/>
<link rel="self" href="{{ site.link(address) }}"/>
{% for entry_id, entry in entries %}
<entry>
<id>{{ entry_id }}</id>
<title>{{ entry.title }}</title>
<link href="{{ site.link(entry.address) }}"/>
<author><name>{{ entry.author }}</name></author>
<category term="{{ site.channels[entry.channel] }}"/>
<published>{{ entry.started }}</published>
<updated>{{ entry.updated }}</updated>
<summary>{{ entry.summary or entry.title }}</summary>
</entry>
{% endfor %}
</feed>
