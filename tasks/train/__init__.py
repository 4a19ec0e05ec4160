"""Train models, and decide which is the champion."""
