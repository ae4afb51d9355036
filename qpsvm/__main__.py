"""``python -m qpsvm`` is the ``qpsvm`` command."""

from qpsvm.cli import main

if __name__ == "__main__":
    raise SystemExit(main())
