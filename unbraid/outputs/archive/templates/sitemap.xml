<?xml version="1.0" encoding="utf-8"?>
<urlset xmlns="http://www.sitemaps.org/schemas/sitemap/0.9">
{% for page, updated in locations %}
<url><loc>{{ site.link(page) }}</loc>{% if updated %}<lastmod>{{ updated }}</lastmod>{% endif %}</url>
{% endfor %}
</urlset>
