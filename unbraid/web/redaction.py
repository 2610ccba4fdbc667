"""Takes out of a read-only server's answers what the public must not get, and bounds their size.

It works on the finished JSON, so that it covers every route and event, whatever their shapes.
"""

import re
from typing import Any

from fastapi.responses import JSONResponse

#: The most characters of each text in a list of messages, and the most participants of a thread.
MAX_TEXT, MAX_PARTICIPANTS = 4000, 50
#: Only these words of a system line are kept. The rest can hold a host name or an IP address.
_EVENT = re.compile(r"(?:[\[(]\S*[\])]\s+)?(has (?:joined|left|quit)|is now known as [^\s!@]+)")


class RedactedResponse(JSONResponse):
    def render(self, content: Any) -> bytes:
        is_one_message = isinstance(content, dict) and "text" in content
        return super().render(redacted(content, None if is_one_message else MAX_TEXT))


def redacted(value: Any, max_text: int | None = MAX_TEXT) -> Any:
    if isinstance(value, list):
        return [redacted(each) for each in value]
    if not isinstance(value, dict):
        return value
    fields = {name: redacted(each) for name, each in value.items()}
    if "reason" in fields:  # An LLM wrote it, and anyone in the channel could steer the LLM.
        fields["reason"] = None
    if fields.get("kind") == "system":
        event = _EVENT.match(fields["text"])
        fields |= {
            "speaker": fields["speaker"].partition("!")[0],
            "text": event[1] if event else "",
        }
    if max_text and len(fields.get("text", "")) > max_text:
        fields["text"] = fields["text"][: max_text - 1] + "…"
    if "participants" in fields:
        fields["participants"] = fields["participants"][:MAX_PARTICIPANTS]
        if not fields["size"]:  # Nobody spoke in the thread, so its title quotes a system line.
            fields["title"] = ""
    return fields
