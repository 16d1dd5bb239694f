"""The gallery file, and the cache of the results that are computed from it. All the SQL is here."""
