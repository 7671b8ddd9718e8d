"""A fitted kernel model as one plain record, and all that can be done with one."""
