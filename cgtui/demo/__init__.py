"""A stand-in provider and the sample sessions that are played against it."""
