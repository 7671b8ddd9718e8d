"""What the fits and predictions within `shared_work` leave for one another."""
