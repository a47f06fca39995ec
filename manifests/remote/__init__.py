"""Releases in buckets and on web servers, all reached through fsspec."""
