"""Gives Python the enumeration in status.pxd."""
