"""The annotator: a notebook widget and a local web page."""
