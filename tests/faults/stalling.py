"""`olai` that stalls at a chosen call, so that a test can strike at exactly that moment.

python -m tests.faults.stalling MODULE:FUNCTION before|after ARGUMENTS...

It prints one line when it gets there, and goes on when its stdin is closed.
"""

import pkgutil
import sys

from olai import environment
from olai.cli.main import main


def stall():
    print("here", flush=True)
    sys.stdin.read()


def stall_at(target, moment):
    path, _, name = target.replace(":", ".").rpartition(".")
    owner = pkgutil.resolve_name(path)
    real = getattr(owner, name)

    def once(*arguments, **options):
        setattr(owner, name, real)
        if moment == "before":
            stall()
        result = real(*arguments, **options)
        if moment == "after":
            stall()
        return result

    setattr(owner, name, once)


if __name__ == "__main__":
    environment.configure_command()
    stall_at(sys.argv.pop(1), sys.argv.pop(1))
    main()
