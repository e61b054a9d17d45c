"""`python -m lavbridge` is the command `lavbridge`."""

from lavbridge.cli import main

main(prog_name="lavbridge")
