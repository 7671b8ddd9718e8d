"""From a batch of dual problems to certified solutions. Nothing here knows of estimators."""
