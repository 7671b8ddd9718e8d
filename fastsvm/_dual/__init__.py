"""From a batch of dual problems over one kernel matrix to proved solutions."""
