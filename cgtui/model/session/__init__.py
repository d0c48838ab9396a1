"""A session as it is recorded: its turns, their records, and the forms that they carried."""
