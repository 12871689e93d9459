"""The notebook widget for polarizer captures."""
