"""The compiled solver. Its sources are in ``src/``; this folder holds their type stubs."""
