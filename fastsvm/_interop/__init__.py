"""Ways in and out for other programs. This lies above the estimators, and none imports it."""
