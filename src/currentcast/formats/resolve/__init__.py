"""The choices that reading a file takes, made once for every format from its description."""
