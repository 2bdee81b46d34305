"""`python -m disbench.reports.speed`, as release 1 named `python -m disbench.speed.reports`."""

import runpy

if __name__ == "__main__":
    runpy.run_module("disbench.speed.reports", run_name="__main__")
