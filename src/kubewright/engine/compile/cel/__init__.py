"""Translates a `validate` into CEL, which the API server can run by itself.

Only what gives the engine's answer for every object is translated. That leaves out whatever could
fail, since CEL passes over an error where the engine would stop.
"""
