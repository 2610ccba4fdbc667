"""The [webhook] settings table."""

import base64
from typing import Annotated

from pydantic import AnyHttpUrl, Field

from unbraid.config.table import Table, secret
from unbraid.core.errors import InputError

_MIN_KEY_BYTES = 16


class WebhookSettings(Table):
    #: Events are posted to this address. It can hold a secret, so it is never logged.
    url: Annotated[AnyHttpUrl, Field(repr=False)]
    secret_env: str = "WEBHOOK_SECRET"

    def key(self) -> bytes:
        """Return the signing key. Standard Webhooks writes one as whsec_ followed by Base64."""
        text = secret(self.secret_env).strip()
        try:
            encoded = text.removeprefix("whsec_")
            key = text.encode() if encoded == text else base64.b64decode(encoded, validate=True)
        except ValueError:
            raise InputError(f"{self.secret_env}: what follows whsec_ must be Base64") from None
        if len(key) < _MIN_KEY_BYTES:
            raise InputError(f"{self.secret_env} must have {_MIN_KEY_BYTES} or more bytes")
        return key
