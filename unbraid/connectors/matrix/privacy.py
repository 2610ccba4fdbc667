"""Runs `forgetme` and `optin`. Unlike other commands, they are run however late they arrive."""

from datetime import UTC, datetime

from unbraid.connectors.contract import Answer
from unbraid.connectors.matrix import MatrixSettings
from unbraid.connectors.matrix.api import Json
from unbraid.connectors.matrix.commands import CommandHandler
from unbraid.connectors.matrix.memory import Memory, remember
from unbraid.connectors.matrix.translation import command_in
from unbraid.core.command import PRIVACY_VERBS, Command, ReplyStyle, Request
from unbraid.formats.matrix_message import speaker_of


class PrivacyCommands:
    """The caller waits for each command before it moves a bookmark past it, so none is lost."""

    def __init__(
        self, settings: MatrixSettings, commands: CommandHandler, answer: Answer, memory: Memory
    ) -> None:
        self._origin, self._prefix = settings.origin, settings.command_prefix
        self._commands, self._answer, self._memory = commands, answer, memory

    async def obey(self, events: list[Json], direct_room: str | None = None) -> None:
        """Run the privacy commands among the new events of a room or of a direct chat."""
        for event in events:
            command = command_in(event, self._prefix, in_private=bool(direct_room))
            if not command or command.verb not in PRIVACY_VERBS:
                continue
            user = event["sender"]
            if event["event_id"] in self._memory.obeyed:
                continue
            if direct_room and not await self._commands.is_private(direct_room, user):
                continue
            lines = await self._run_in_order(user, event["origin_server_ts"], command.verb)
            remember(self._memory.obeyed, event["event_id"], command.verb)
            if lines:
                self._commands.confirm(user, lines, direct_room)

    async def _run_in_order(self, user: str, stamp: int, verb: str) -> list[str]:
        """Rooms are read one after another, so a user's later command may have been run already."""
        last_stamp, last_verb = self._memory.choices.get(user, (stamp, verb))
        if stamp >= last_stamp:
            lines = await self._run(user, verb)
            remember(self._memory.choices, user, (stamp, verb))
            return lines
        if verb == "optin":
            return []
        lines = await self._run(user, verb)
        return lines + await self._run(user, "optin") if last_verb == "optin" else lines

    async def _run(self, user: str, verb: str) -> list[str]:
        style, now = ReplyStyle(self._prefix, rows=0, page=0), datetime.now(UTC)
        request = Request(Command(verb), self._origin, {}, speaker_of(user), user, now, style)
        return await self._answer(request)
