"""Messages for the operator. A command prints them, and a flow sends them to Prefect."""

import logging

log = logging.getLogger("currentcast")
log.setLevel(logging.INFO)
