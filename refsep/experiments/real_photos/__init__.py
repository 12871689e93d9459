"""The default method on real photos whose true scene is known."""
