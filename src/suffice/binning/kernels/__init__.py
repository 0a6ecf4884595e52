"""Compiled loops. Each makes a bounded pass over arrays, holds no lock and decides no policy.

Importing a module here compiles it, or loads it from the cache.
"""
