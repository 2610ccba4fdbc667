"""Knows how chat programs lay out an export: which of its files are chat, and of which channel."""

import re
import unicodedata
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path, PurePath

from unbraid.core.message import MAX_NAME
from unbraid.formats.files.series import stem
from unbraid.formats.files.walking import File, as_utf8, list_files

_SLACK_USERS = ("users.json", "org_users.json")
_SLACK_LISTS = re.compile(
    r"(?:(?:org_)?users|channels|groups|dms|mpims|integration_logs|canvases|lists"
    r"|file_conversations|huddle_transcripts|content_flags)\.json"
)
_SLACK_DAY = re.compile(r"\d{4}-\d\d-\d\d\.json(?:\.gz)?")
#: slackdump names a file after its channel's id, and a thread's file after its root's time too.
_SLACKDUMP = re.compile(r"[CDG][A-Z0-9]+(?:-\d+\.\d+)?\.json")
#: As in "WhatsApp Chat - Shed", "WhatsApp Chat with Shed" and "Chat de WhatsApp con Shed".
_WHATSAPP = re.compile(
    r".{0,20}WhatsApp(?:[ _-]chatt?)?[ _](?:-|with|mit|con|avec|com|met|med|dengan|z|\u0441)[ _]"
    r"(?P<name>.+)",
    re.IGNORECASE,
)
_WHATSAPP_ATTACHMENT = re.compile(r"\d{8}-.|[A-Z]{3}-\d{8}-WA\d")
_ZOOM_FOLDER = re.compile(r"(\d{4}-\d\d-\d\d \d\d\.\d\d)\.\d\d (.*?)(?: \d{9,11})?")
_ZOOM_RECORDING = re.compile(r"GMT(\d{4})(\d\d)(\d\d)-(\d\d)(\d\d)\d\d_.*\.txt")


def chat_files(files: list[File]) -> list[File]:
    """Drop the files of an export that are not chat, and give the others their channel's name."""
    files = list(_slack_chat(_without_attachments(files)))
    return [
        replace(file, channel=stem(PurePath(f"{name[-MAX_NAME:]}.txt")))
        if (name := _whatsapp_name(file.path) or _zoom_name(file.path))
        else file
        for file in files
    ]


def _without_attachments(files: list[File]) -> list[File]:
    """Telegram and Element put attachments in folders beside the chat, and WhatsApp beside it."""
    roots = {file.path.parent for file in files if file.path.name in ("result.json", "export.json")}
    whatsapp = {file.path.parent for file in files if _whatsapp_name(file.path)}

    def is_attachment(path: PurePath) -> bool:
        if path.parent in whatsapp and not _whatsapp_name(path):
            return bool(_WHATSAPP.match(path.parent.name) or _WHATSAPP_ATTACHMENT.match(path.name))
        return not roots.isdisjoint(path.parents[1:])

    return [file for file in files if not is_attachment(file.path)]


def _slack_chat(files: list[File]) -> Iterator[File]:
    """A Slack export has lists at its root, and a folder of days for each channel, group or DM."""
    users = {file.path.parent: file for file in files if file.path.name in _SLACK_USERS}
    roots = {*users, *(file.path.parent for file in files if file.path.name == "channels.json")}
    channels = {file.path.parent for file in files if _SLACK_DAY.fullmatch(file.path.name)}
    exports = roots & {folder.parent for folder in channels}
    dumps = {file.path.with_suffix("") for file in files if _SLACKDUMP.fullmatch(file.path.name)}
    for file in files:
        path, folder = file.path, file.path.parent
        if _SLACKDUMP.fullmatch(path.name):
            yield replace(file, users=users.get(folder) if file.was_found else _users_beside(path))
        elif _SLACK_DAY.fullmatch(path.name) and folder.parent in roots:
            name = unicodedata.normalize("NFC", as_utf8(Path(folder).absolute().name))
            channel = stem(PurePath(f"{name}.json"))
            nearest = next(filter(None, map(users.get, folder.parents)), None)
            yield replace(file, users=nearest, channel=channel)
        elif not file.was_found:
            yield file
        else:
            is_list = folder in roots and _SLACK_LISTS.fullmatch(path.name)
            is_in_export = folder in exports or (folder in channels and folder.parent in roots)
            is_canvas = path.name == "canvas_in_the_conversation.json"
            is_upload = (
                folder in dumps
                or (folder.name == "attachments" and folder.parent in channels)
                or (folder.parent.name == "__uploads" and folder.parent.parent in roots)
            )
            if not (is_list or is_canvas or is_upload or (is_in_export and path.suffix == ".json")):
                yield replace(file, users=users.get(folder.parent) or users.get(folder))


def _users_beside(path: PurePath) -> File | None:
    beside = Path(path.with_name(_SLACK_USERS[0]))
    return list_files(beside)[0] if beside.is_file() else None


def _whatsapp_name(path: PurePath) -> str | None:
    """An iPhone calls every chat _chat.txt, and puts its name in that of the zip."""
    if path.name == "_chat.txt":
        name = Path(path).absolute().parent.name.removesuffix(".zip") or "WhatsApp"
        return match["name"] if (match := _WHATSAPP.fullmatch(name)) else name
    match = _WHATSAPP.fullmatch(path.stem) if path.suffix.lower() == ".txt" else None
    return match["name"] if match else None


def _zoom_name(path: PurePath) -> str | None:
    """A meeting's time is part of its name, since meetings on one topic recur."""
    if recording := _ZOOM_RECORDING.fullmatch(path.name):
        return recording.expand(r"Zoom \1-\2-\3 \4.\5")
    folder = _ZOOM_FOLDER.fullmatch(path.parent.name) if path.name.endswith("chat.txt") else None
    return folder.expand(r"\2 \1").strip() if folder else None
