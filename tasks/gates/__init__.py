"""The gates on inputs, which the stages that take files in pass them through."""
