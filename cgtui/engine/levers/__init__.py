"""Ways to cut the bill that act on a whole conversation, one file each."""
