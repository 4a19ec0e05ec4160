"""Send a message through Apprise, and to paging services under a key that its all-clear closes."""

import logging
import os
from hashlib import sha256
from typing import Any, NamedTuple

from pydantic import SecretStr
lazy import requests
lazy from apprise import Apprise, AppriseAsset, NotifyFormat, NotifyType
lazy from apprise.plugins import opsgenie, pagerduty, splunk

from currentcast.core.errors import InputError
from currentcast.records.alert_kinds import CRITICAL

WAIT_S = 10
OPSGENIE_PRIORITY = frozendict({True: 1, False: 3})  # by whether the alert is critical


class Message(NamedTuple):
    region: str
    kind: str
    subject: str
    state: str  # firing, resolved or dismissed
    body: str

    @property
    def title(self) -> str:
        return f"[{self.state}] {self.region}: {self.kind} {self.subject}".strip()

    @property
    def key(self) -> str:
        """The same for an alert and its all-clear, and safe in a URL."""
        about = sha256(f"{self.region}\n{self.subject}".encode()).hexdigest()[:16]
        return f"currentcast-{self.kind}-{about}"


def recipient(url: SecretStr) -> str:
    """A name for a URL that can be stored: URLs hold tokens."""
    return sha256(url.get_secret_value().encode()).hexdigest()[:8]


def expanded(url: SecretStr) -> str:
    for library in ("apprise", "urllib3.connectionpool"):  # their messages quote the URL
        logging.getLogger(library).disabled = True
    if "${" in (address := os.path.expandvars(url.get_secret_value())):
        raise InputError("an environment variable in it is not set")
    return address


def service_at(url: SecretStr) -> Any:
    """The Apprise service of a URL. Nothing is sent."""
    asset = AppriseAsset(body_format=NotifyFormat.TEXT, async_mode=False)
    if (service := Apprise.instantiate(expanded(url), asset=asset)) is None:
        raise InputError("it is not a valid Apprise URL")
    return service


def deliver(url: SecretStr, message: Message) -> str | None:
    """Send one message as plain text. Returns why it failed, or None."""
    try:
        service = service_at(url)
    except InputError as error:
        return str(error)
    firing, critical = message.state == "firing", message.kind in CRITICAL
    kind = NotifyType.FAILURE if critical else NotifyType.WARNING
    if isinstance(service, pagerduty.NotifyPagerDuty):
        service.dedup, service.action = message.key, pagerduty.PagerDutyAction.MAP
    elif isinstance(service, splunk.NotifySplunk):
        service.entity_id, service.action = message.key, splunk.SplunkAction.MAP
    elif isinstance(service, opsgenie.NotifyOpsgenie):
        service.alias, service.priority = message.key, OPSGENIE_PRIORITY[critical]
    if isinstance(service, opsgenie.NotifyOpsgenie) and not firing:
        sent = _close_opsgenie(service, message)
    else:
        kind = kind if firing else NotifyType.SUCCESS
        sent = bool(Apprise(service).notify(message.body, message.title, notify_type=kind))
    return None if sent else "the service did not answer, or refused it"


def _close_opsgenie(service: Any, message: Message) -> bool:
    """Apprise closes only what the same process opened, so close by the alias."""
    try:
        return requests.post(
            f"{opsgenie.OPSGENIE_API_LOOKUP[service.region_name]}/{message.key}/close",
            params={"identifierType": "alias"},
            headers={"Authorization": f"GenieKey {service.apikey}"},
            json={"source": "currentcast", "note": message.body},
            timeout=WAIT_S,
        ).ok
    except requests.RequestException:
        return False


def ping(url: SecretStr) -> str | None:
    """Call a heartbeat URL. Returns why it failed, or None."""
    try:
        reply = requests.get(expanded(url), timeout=WAIT_S)
    except InputError as error:
        return str(error)
    except requests.RequestException as error:
        return f"no answer ({type(error).__name__})"
    return None if reply.ok else f"it answered {reply.status_code}"
