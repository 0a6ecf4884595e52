"""Compiled loops. Each makes a bounded pass over arrays, holds no lock and decides no policy.

A kernel is compiled, or loaded from the cache, when it is first called.
"""
