"""`python -m olai`."""

from olai.cli.main import main

main()
