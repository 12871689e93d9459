"""What the DVC stages run, and the commands of `python -m refsep.experiments`."""
