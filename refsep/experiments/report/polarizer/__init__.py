"""The report on polarizer captures."""
