"""The report on the learned method."""
