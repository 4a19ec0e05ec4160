"""Send a message through Apprise."""

import logging
import os
from hashlib import sha256

from pydantic import SecretStr
lazy from apprise import Apprise, AppriseAsset, NotifyFormat, NotifyType


def recipient(url: SecretStr) -> str:
    """A name for a URL that can be stored: URLs hold tokens."""
    return sha256(url.get_secret_value().encode()).hexdigest()[:8]


def deliver(url: SecretStr, title: str, body: str, *, firing: bool) -> str | None:
    """Send one message as plain text. Returns why it failed, or None."""

    logging.getLogger("apprise").disabled = True  # its messages quote the URL
    logging.getLogger("urllib3").setLevel(logging.ERROR)
    address = os.path.expandvars(url.get_secret_value())
    if "${" in address:
        return "an environment variable in it is not set"
    service = Apprise(asset=AppriseAsset(body_format=NotifyFormat.TEXT, async_mode=False))
    if not service.add(address):
        return "it is not a valid Apprise URL"
    kind = NotifyType.FAILURE if firing else NotifyType.SUCCESS
    sent = service.notify(body=body, title=title, notify_type=kind)
    return None if sent else "the service did not answer, or refused it"
