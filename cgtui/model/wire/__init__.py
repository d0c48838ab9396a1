"""The Messages API as bytes: reading requests and replies, and splicing forms into a request."""
