"""`python -m currentcast`."""

from currentcast.cli import main

main()
