"""Finds the changes between two OpenAPI documents that would break a client of the older one."""

_LOWER_LIMITS = ("minimum", "exclusiveMinimum", "minLength", "minItems")
_UPPER_LIMITS = ("maximum", "exclusiveMaximum", "maxLength", "maxItems")


def breaking_changes(released, today):
    old_paths, new_paths = (_inline(each["paths"], each) for each in (released, today))
    for path, methods in old_paths.items():
        for method, old in methods.items():
            route = f"{method.upper()} {path}"
            if new := new_paths.get(path, {}).get(method):
                yield from _request(route, old, new)
                yield from _responses(route, old["responses"], new["responses"])
            else:
                yield f"{route} is gone"


def _inline(node, document):
    """Replaces each $ref with what it points to."""
    if isinstance(node, list):
        return [_inline(each, document) for each in node]
    if not isinstance(node, dict):
        return node
    fields = {key: _inline(value, document) for key, value in node.items() if key != "$ref"}
    if "$ref" in node:
        name = node["$ref"].removeprefix("#/components/schemas/")
        return _inline(document["components"]["schemas"][name], document) | fields
    return fields


def _request(route, old, new):
    yield from _schema(route, _parameters(old), _parameters(new), is_request=True)
    old_body, new_body = old.get("requestBody", {}), new.get("requestBody", {})
    if new_body.get("required") and not old_body.get("required"):
        yield f"{route} now requires a body"
    yield from _content(f"{route} body", old_body, new_body, is_request=True)


def _parameters(operation):
    """An operation's parameters, as the schema of one object."""
    named = {f"{each['in']}:{each['name']}": each for each in operation.get("parameters", [])}
    return {
        "type": "object",
        "properties": {name: each["schema"] for name, each in named.items()},
        "required": [name for name, each in named.items() if each.get("required")],
    }


def _responses(route, old, new):
    for status, response in old.items():
        if status in new:
            yield from _content(f"{route} {status}", response, new[status], is_request=False)
        else:
            yield f"{route} {status} is gone"


def _content(place, old, new, is_request):
    for media_type, content in old.get("content", {}).items():
        if media_type in new.get("content", {}):
            schemas = content.get("schema", {}), new["content"][media_type].get("schema", {})
            yield from _schema(place, *schemas, is_request)
        else:
            yield f"{place} is no longer {media_type}"


def _schema(place, old, new, is_request):
    """Today's server must accept each released request, and a released client each response."""
    if is_request and old.get("default") not in (None, new.get("default")):
        yield f"{place} has another default"
    sent, accepted = (old, new) if is_request else (new, old)
    for value in _alternatives(sent):
        matches = [each for each in _alternatives(accepted) if _has_type(value, each)]
        pairs = ((value, each) if is_request else (each, value) for each in matches)
        outcomes = [list(_alternative(place, *pair, is_request)) for pair in pairs]
        yield from min(outcomes, key=len, default=[f"{place} has another type"])


def _alternatives(schema):
    if options := schema.get("anyOf") or schema.get("oneOf"):
        return [each for option in options for each in _alternatives(option)]
    if isinstance(schema.get("type"), list):
        return [schema | {"type": each} for each in schema["type"]]
    return [schema]


def _has_type(sent, accepted):
    types = sent.get("type"), accepted.get("type")
    return types[1] in (None, types[0]) or types == ("integer", "number")


def _alternative(place, old, new, is_request):
    sent, accepted = (old, new) if is_request else (new, old)
    if "enum" in accepted and not ("enum" in sent and set(sent["enum"]) <= set(accepted["enum"])):
        yield f"{place} has other choices"
    for key in ("format", "pattern", "const"):
        if accepted.get(key) not in (None, sent.get(key)):
            yield f"{place} has another {key}"
    if is_request:
        yield from _limits(place, old, new)
    if "items" in old:
        yield from _schema(f"{place} item", old["items"], new.get("items", {}), is_request)
    for name in sorted({*accepted.get("required", [])} - {*sent.get("required", [])}):
        yield f"{place} {name} is {'now required' if is_request else 'no longer always given'}"
    for name, field in old.get("properties", {}).items():
        if name in new.get("properties", {}):
            yield from _schema(f"{place} {name}", field, new["properties"][name], is_request)
        else:
            yield f"{place} {name} is gone"


def _limits(place, old, new):
    for key in (*_LOWER_LIMITS, *_UPPER_LIMITS):
        sign = 1 if key in _LOWER_LIMITS else -1
        if key in new and (key not in old or sign * new[key] > sign * old[key]):
            yield f"{place} has a stricter {key}"
    if new.get("additionalProperties") is False and old.get("additionalProperties") is not False:
        yield f"{place} now refuses unknown fields"
