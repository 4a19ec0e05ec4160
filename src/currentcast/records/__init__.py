"""The typed facts that stages hand to each other, and that the manifest keeps as JSON."""
