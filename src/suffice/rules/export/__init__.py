"""Rules written out in other languages, from the same data that Python applies."""
